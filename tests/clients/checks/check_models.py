"""Whole models in PyTorch on CUDA against its CPU device: their results, and their times."""

import copy
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from scipy import signal
from scipy.io import wavfile
from torch import nn

ROUNDS = 3
DEVICES = ("cpu", "cuda")
SENTENCE = "The weather is very nice today."


def seconds(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - started


def slowdown(works: list[Callable[[], Any]]) -> str:
    own, ours = (min(seconds(work) for _ in range(ROUNDS)) for work in works)
    return f"{ours / own:.1f} times the CPU device's time"


def generator(device: str, tokens: int) -> Callable[[], Any]:
    name = "openai-community/gpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name).to(device)
    prompt = transformers.AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="pt")
    options = {"max_new_tokens": tokens, "do_sample": False, **prompt.to(device)}
    return lambda: model.generate(**options).tolist()


def gpt2() -> str:
    works = [generator(device, 32) for device in DEVICES]
    expected, found = (work() for work in works)
    if found != expected:
        sys.exit(f"the tokens are {found}, and {expected} on the CPU")
    return slowdown(works)


def first_token() -> str:
    """Each time is that of a whole process, from its start to its first token."""
    program = "import check_models; check_models.generator('cuda', 1)()"
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"ZLUDA_CACHE_DIR": cache, "PYTHONPATH": str(Path(__file__).parent)}
        run = functools.partial(subprocess.run, [sys.executable, "-c", program], env=settings)
        cold, warm = (seconds(lambda: run().check_returncode()) for _ in range(2))
    return f"{cold:.0f} s with a cold cache, which is {cold / warm:.1f} times a warm one's time"


def trainer(model: Any, x: Any, labels: Any, rate: float = 1e-3) -> Callable[[], Any]:
    optimiser = torch.optim.SGD(model.parameters(), lr=rate, momentum=0.9)

    def step() -> Any:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def assert_same_losses(steps: list[Callable[[], Any]], tolerance: float) -> str:
    expected, found = (torch.tensor([float(step()) for _ in range(ROUNDS)]) for step in steps)
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=0)
    if not expected[-1] < expected[0] * (1 - 2 * tolerance):
        sys.exit(f"the losses {expected} fall too little to show anything")
    return f"losses within {float((found / expected - 1).abs().max()):.0e}"


def trainers(model: Any, x: Any, classes: int, rate: float) -> list[Callable[[], Any]]:
    labels = torch.randint(classes, x.shape[:1])
    return [trainer(copy.deepcopy(model).to(it), x.to(it), labels.to(it), rate) for it in DEVICES]


def resnet18() -> str:
    """The published weights fill the same network in Transformers, layer by layer."""
    shape = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"}
    model = transformers.ResNetForImageClassification(
        transformers.ResNetConfig(num_labels=1000, **shape)
    )
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    layers = ["conv1", "bn1"]
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        parts = ["downsample.0", "downsample.1", "conv1", "bn1", "conv2", "bn2"]
        layers += [f"{block}.{it}" for it in parts if f"{block}.{it}.weight" in weights]
    owners = [it for it in model.modules() if hasattr(it, "weight")]
    for layer, owner in zip([*layers, "fc"], owners, strict=True):
        owner.load_state_dict({key: weights[f"{layer}.{key}"] for key in owner.state_dict()})
    model.register_forward_hook(lambda _module, _input, output: output.logits)
    steps = trainers(model.train(), torch.randn(8, 3, 224, 224), 1000, 1e-3)
    return f"{assert_same_losses(steps, 1e-3)}, {slowdown(steps)}"


def lstm() -> str:
    network = nn.LSTM(32, 128, num_layers=2, batch_first=True)
    network.register_forward_hook(lambda _module, _input, output: output[0][:, -1])
    steps = trainers(nn.Sequential(network, nn.Linear(128, 10)), torch.randn(16, 40, 32), 10, 0.3)
    return f"{assert_same_losses(steps, 1e-4)}, {slowdown(steps)}"


def small_network() -> tuple[Any, Any]:
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128, 5)), torch.randn(4, 3, 8, 8)


def convolutional() -> str:
    return assert_same_losses(trainers(*small_network(), 5, 0.01), 1e-4)


def mixed_precision() -> str:
    (model, x), labels = small_network(), torch.randint(5, (4,))
    figures = []
    for dtype in (torch.float16, torch.bfloat16):
        mixed, scaler = copy.deepcopy(model).cuda(), torch.GradScaler(init_scale=256.0)
        optimiser = torch.optim.SGD(mixed.parameters(), lr=0.01, momentum=0.9)

        def step(state: Any = (mixed, scaler, optimiser, dtype)) -> Any:
            mixed, scaler, optimiser, dtype = state
            optimiser.zero_grad()
            with torch.autocast("cuda", dtype):
                loss = nn.functional.cross_entropy(mixed(x.cuda()), labels.cuda())
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            return loss.detach()

        plain = trainer(copy.deepcopy(model), x, labels, 0.01)
        figures.append(f"{dtype}: {assert_same_losses([plain, step], 3e-2)}")
    return ", ".join(figures)


def graphs() -> str:
    """A whole training step is captured, after one that makes the optimiser's state."""
    on_host, on_device = trainers(*small_network(), 5, 0.002)
    on_host()
    with torch.cuda.stream(torch.cuda.Stream()):
        on_device()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = on_device()
    return assert_same_losses([on_host, lambda: graph.replay() or loss], 1e-4)


def distributed() -> str:
    (model, x), labels = small_network(), torch.randint(5, (4,))
    torch.distributed.init_process_group("nccl", f"file://{Path.cwd()}/store", world_size=1, rank=0)
    shared = nn.parallel.DistributedDataParallel(copy.deepcopy(model).cuda())
    steps = [trainer(model, x, labels, 0.01), trainer(shared, x.cuda(), labels.cuda(), 0.01)]
    figures = assert_same_losses(steps, 1e-4)
    torch.distributed.destroy_process_group()
    return figures


def compiled() -> str:
    (model, x), labels = small_network(), torch.randint(5, (4,))
    fast = torch.compile(copy.deepcopy(model).cuda())
    steps = [trainer(model, x, labels, 0.01), trainer(fast, x.cuda(), labels.cuda(), 0.01)]
    return assert_same_losses(steps, 1e-4)


def whisper() -> str:
    speech = Path(sys.argv[2]) / "speech/usr"
    libraries = speech / "lib/x86_64-linux-gnu"
    command: list[str | Path] = [speech / "bin/flite", "-voice", "slt", "-t", SENTENCE, "said.wav"]
    subprocess.run(command, env={"LD_LIBRARY_PATH": str(libraries)}, check=True)
    rate, sound = wavfile.read("said.wav")
    sound = signal.resample_poly(sound / 32768, 16000, rate)
    processor = transformers.AutoProcessor.from_pretrained("openai/whisper-tiny")
    features = processor(sound, sampling_rate=16000, return_tensors="pt").input_features
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    tokens = [model.to(it).generate(features.to(it), language="en")[0] for it in DEVICES]
    expected, found = (processor.decode(it, skip_special_tokens=True) for it in tokens)
    if found != expected or "weather" not in found:
        sys.exit(f"the text is {found!r}, and {expected!r} on the CPU")
    return f"both devices hear {found.strip()!r}"


if __name__ == "__main__":
    torch.manual_seed(1)
    print(f"result: {globals()[sys.argv[1].replace('-', '_')]()}")
