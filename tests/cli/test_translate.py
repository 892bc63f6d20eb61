import json
import subprocess

import pytest

HEADER = ".version 7.0\n.target sm_75\n.address_size 64\n"
SOURCE = """
__global__ void fill(int *data) { data[threadIdx.x] = blockDim.x; }
namespace space {
template <class T> __global__ void scale(T *data) { data[threadIdx.x] *= 3; }
template __global__ void scale(float *);
template __global__ void scale(int *);
}
"""
KERNELS = {"_Z4fillPi", "_ZN5space5scaleIfEEvPT_", "_ZN5space5scaleIiEEvPT_"}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Compiles SOURCE with nvcc, once for each set of flags."""
    folder = tmp_path_factory.mktemp("built")
    (folder / "source.cu").write_text(SOURCE)

    def build(flags):
        output = folder / f"with {flags}"
        if not output.exists():
            subprocess.run(
                ["nvcc", "source.cu", *flags.split(), "-o", "new"], cwd=folder, check=True
            )
            (folder / "new").rename(output)
        return output

    return build


def translated(zluda, *arguments):
    return json.loads(zluda.output("translate", "--json", *arguments))["kernels"]


@pytest.mark.parametrize(
    "flags",
    ["-ptx", "-fatbin", "-cubin -lineinfo", "-c", "-c -rdc=true", "-shared -Xcompiler=-fPIC"],
)
def test_every_kind_of_file_gives_all_its_kernels(zluda, build, tmp_path, flags):
    kernels = translated(zluda, build(flags), "--target", "dg2", "-o", tmp_path / "new")
    assert {kernel["name"] for kernel in kernels} == KERNELS
    for kernel in kernels:
        assert kernel["form"] == "direct"
        subprocess.run(["spirv-val", kernel["file"]], check=True)


def test_a_program_of_several_objects_is_linked(zluda, corpus_program, tmp_path):
    assert translated(zluda, corpus_program("basics/separate_compilation"), "-o", tmp_path)


def test_a_scheduled_kernel_says_why(zluda, corpus_program, tmp_path):
    report = zluda.output("translate", corpus_program("kernels/named_barriers"), "-o", tmp_path)
    assert ": scheduled (" in report


def test_kernels_are_chosen_by_either_name(zluda, build, tmp_path):
    def count(name):
        return len(translated(zluda, build("-ptx"), "--kernel", name, "-o", tmp_path))

    assert [count(name) for name in ("_Z4fillPi", "fill", "scale", "scale<int>")] == [1, 1, 2, 1]
    complaint = zluda.complaint("translate", build("-ptx"), "--kernel", "fil", "-o", tmp_path)
    assert complaint.endswith("has no kernel `fil`; it has fill, space::scale")


def test_one_kernel_goes_to_a_file_or_to_standard_output(zluda, build, tmp_path):
    fill, file = ["translate", build("-ptx"), "--kernel", "fill"], tmp_path / "fill.spv"
    assert zluda.output(*fill, "-o", file) == f"fill: direct -> {file}\n"
    assert zluda(*fill, "-o", "-", text=False).stdout == file.read_bytes()
    assert "cuda_kernel(" in zluda(*fill, "--emit", "opencl-c", "-o", "-").stdout


def test_a_block_shape_is_built_in(zluda, build):
    fill = ["translate", build("-ptx"), "--kernel", "fill", "--emit", "ir", "-o", "-"]
    assert zluda(*fill, "--block", "96").stdout not in ("", zluda(*fill).stdout)
    for bad in ("0", "1025", "32,32,2", "1,1,65", "1,1,1,1", "x", "65536,65536"):
        assert zluda(*fill, "--block", bad).returncode == 2


def test_the_ir_is_shown_after_each_pass(zluda, build):
    fill = ["translate", build("-ptx"), "--kernel", "fill", "--emit", "passes", "-o", "-"]
    lowered, vectorised = zluda(*fill).stdout.split("; after vectorise\n")
    assert "; after lowering" in lowered and "vector.store" not in lowered
    assert "vector.store" in vectorised


def test_no_output_is_lost_and_no_input_overwritten(zluda, build, tmp_path):
    ptx = build("-ptx")
    assert "3 kernels" in zluda.complaint("translate", ptx, "-o", tmp_path / "all.spv")
    assert "3 kernels" in zluda.complaint("translate", ptx, "-o", "-")
    assert "input" in zluda.complaint("translate", ptx, "--kernel", "fill", "-o", ptx)
    assert not list(tmp_path.iterdir())


def test_a_kernel_that_fails_spares_the_others(zluda, tmp_path):
    header = ".version 8.0\n.target sm_90a\n.address_size 64\n"
    bodies = ".entry bad() {\nwgmma.fence.sync.aligned;\n}\n.entry good() { ret; }\n"
    (tmp_path / "k.ptx").write_text(header + bodies)
    complaint = zluda.complaint("translate", "k.ptx", "-o", "out", cwd=tmp_path)
    assert "bad: k.ptx:5" in complaint
    assert "wgmma" in complaint
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good.spv"]


def test_text_as_windows_saves_it_is_read(zluda, tmp_path):
    text = f"\ufeff// größe\n{HEADER}.entry k() {{ ret; }}\n".replace("\n", "\r\n")
    (tmp_path / "k.ptx").write_bytes(text.encode())
    assert translated(zluda, tmp_path / "k.ptx", "-o", tmp_path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (HEADER.encode(), "no kernel"),
        (HEADER.encode() + b".entry k() {\nfrob.b32;\n}", "frob"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(64), "not PTX"),
        (b"!<arch>\n", "archive"),
        (HEADER.encode("utf-16"), "UTF-16"),
    ],
)
def test_foreign_input_is_named(zluda, tmp_path, contents, cause):
    (tmp_path / "file").write_bytes(contents)
    assert cause in zluda.complaint("translate", "file", "-o", "out", cwd=tmp_path)


@pytest.mark.parametrize("flags", ["-fatbin", "-cubin -lineinfo", "-c"])
def test_truncated_input_is_named(zluda, build, tmp_path, flags):
    whole = build(flags).read_bytes()
    for size in (20, len(whole) // 2):
        (tmp_path / "file").write_bytes(whole[:size])
        assert "truncated" in zluda.complaint("translate", "file", "-o", "out", cwd=tmp_path)


def test_other_unusable_files_are_named(zluda, build, tmp_path):
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(3 << 30)
    causes = {
        tmp_path / "huge": "larger than",
        tmp_path / "absent": "No such file",
        tmp_path: "directory",
        zluda.program: "no CUDA code",
        build("-cubin"): "no PTX",
    }
    for path, cause in causes.items():
        assert cause in zluda.complaint("translate", path, "-o", tmp_path / "out")
