"""The layers and sparse operations that reach cuDNN and cuSPARSE, which the operator tests miss."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves


def compare(function, *inputs, tolerance=1e-4):
    """The outputs, and the gradients of the inputs and of a module's parameters."""
    results = []
    for device in ["cpu", "cuda"]:
        run = copy.deepcopy(function).to(device) if isinstance(function, nn.Module) else function
        moved = [it.detach().to(device).requires_grad_(it.requires_grad) for it in inputs]
        outputs = [it.to_dense() for it in tree_leaves(run(*moved))]
        leaves = [it for it in moved if it.requires_grad]
        leaves += run.parameters() if isinstance(run, nn.Module) else []
        if leaves:
            outputs += torch.autograd.grad(sum(it.sin().sum() for it in outputs), leaves)
        results.append([it.detach().cpu() for it in outputs])
    torch.testing.assert_close(results[1], results[0], rtol=tolerance, atol=tolerance)


def random(*shape):
    return torch.randn(shape, requires_grad=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


class Packed(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x):
        packed = nn.utils.rnn.pack_padded_sequence(x, [2, 5, 4], enforce_sorted=False)
        output, state = self.network(packed)
        return output.data, state


@pytest.mark.parametrize("packing", ["padded", "packed"])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (nn.RNN, {"nonlinearity": "relu", "bias": False}),
        (nn.GRU, {"bidirectional": True, "batch_first": True}),
        (nn.LSTM, {"bidirectional": True}),
        (nn.LSTM, {"bidirectional": True, "proj_size": 3}),
        (nn.LSTM, {"dropout": 1.0}),
    ],
)
def test_recurrent(kind, options, packing):
    network = kind(4, 6, num_layers=2, **options)
    compare(Packed(network) if packing == "packed" else network, random(5, 3, 4))


def test_dropout_between_layers_draws_afresh():
    network, x = nn.LSTM(4, 64, num_layers=2, dropout=0.5).cuda(), torch.ones(3, 2, 4).cuda()
    assert not torch.equal(network(x)[0], network(x)[0])
    assert torch.equal(network.eval()(x)[0], network(x)[0])


@pytest.mark.parametrize("benchmark", [False, True])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_convolutions_with_batch_norm(layout, benchmark):
    layers = [nn.Conv2d(4, 8, 3, 2, 1, groups=2), nn.BatchNorm2d(8), nn.ConvTranspose2d(8, 3, 2, 2)]
    with torch.backends.cudnn.flags(enabled=True, benchmark=benchmark, allow_tf32=False):
        x = torch.randn(3, 4, 9, 7).contiguous(memory_format=layout).requires_grad_()
        compare(nn.Sequential(*layers).to(memory_format=layout), x, tolerance=1e-3)


def test_fused_convolution():
    x, w, z, bias = (torch.randn(it) for it in [(2, 4, 6, 6), (8, 4, 3, 3), (2, 8, 6, 6), (8,)])
    moved = [it.cuda() for it in (x, w, z)]
    found = torch.cudnn_convolution_add_relu(*moved, 0.5, bias.cuda(), [1, 1], [1, 1], [1, 1], 1)
    expected = (functional.conv2d(x, w, bias, padding=1) + 0.5 * z).relu()
    torch.testing.assert_close(found.cpu(), expected, rtol=1e-2, atol=1e-2)


def test_grid_sampling():
    def sample(x, theta):
        grid = functional.affine_grid(theta, [2, 3, 4, 5], align_corners=True)
        return functional.grid_sample(x, grid, align_corners=True)

    compare(sample, random(2, 3, 6, 7), random(2, 2, 3))


@pytest.mark.parametrize("place", ["host", "device"])
def test_ctc_loss(place):
    def loss(x):
        lists = [[1, 2, 2, 3, 1, 4], [9, 9, 9], [3, 1, 2]]
        device = x.device if place == "device" else "cpu"
        targets = [torch.tensor(it, dtype=torch.int32, device=device) for it in lists]
        return functional.ctc_loss(x.log_softmax(2), *targets, reduction="sum")

    compare(loss, random(9, 3, 5))


def sparse(rows, columns):
    return torch.randn(rows, columns) * (torch.rand(rows, columns) < 0.4)


def triangular_solve(a, b):
    return torch.triangular_solve(b, a, upper=True).solution


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr"])
@pytest.mark.parametrize("columns", [(), (5,)])
def test_sparse_times_dense(layout, columns):
    blocks = {"blocksize": (2, 2)} if layout == "bsr" else {}
    a = sparse(6, 8).to_sparse(layout=getattr(torch, f"sparse_{layout}"), **blocks)
    compare(torch.matmul, a, torch.randn(8, *columns))


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize("operation", [torch.add, torch.mm])
def test_two_sparse_operands(operation, layout):
    compare(operation, *(sparse(7, 7).to_sparse(layout=layout) for _ in range(2)))


def test_sampled_product():
    dense = [torch.randn(5, 3), torch.randn(3, 6)]
    compare(torch.sparse.sampled_addmm, sparse(5, 6).to_sparse_csr(), *dense)


@pytest.mark.parametrize("blocks", [None, (2, 2)])
@pytest.mark.parametrize("columns", [1, 3])
def test_sparse_triangular_solve(blocks, columns):
    a, b = sparse(6, 6).triu() + 4 * torch.eye(6), torch.randn(6, columns)
    packed = a.to_sparse_bsr(blocks) if blocks else a.to_sparse_csr()
    found = triangular_solve(packed.cuda(), b.cuda())
    torch.testing.assert_close(found.cpu(), triangular_solve(a, b))
