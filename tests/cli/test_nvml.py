import json

CLIENT = r"""
import json, os, uuid
from ctypes import *

nvml, cuda = CDLL("/no/such/folder/libnvidia-ml.so"), CDLL("libcuda.so.1")
number, other, device, found = c_int(), c_int(), c_void_p(), c_void_p()
text, memory = create_string_buffer(96), (c_uint64 * 5)()

assert nvml.nvmlDeviceGetCount_v2(byref(number)) == 1
assert nvml.nvmlInit_v2() == nvml.nvmlInitWithFlags(0) == nvml.nvmlShutdown() == 0
assert (nvml.nvmlDeviceGetCount_v2(byref(number)), number.value) == (0, 1)
assert nvml.nvmlDeviceGetHandleByIndex_v2(1, byref(device)) == 2
assert nvml.nvmlDeviceGetHandleByIndex_v2(0, None) == 2
assert nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(device)) == 0
assert nvml.nvmlDeviceGetName(c_void_p(77), text, 96) == 2
assert nvml.nvmlDeviceGetName(device, text, 2) == 7
assert nvml.nvmlDeviceGetTemperature(device, 0, byref(number)) == 3
assert nvml.nvmlDeviceGetMemoryInfo_v2(device, memory) == 25
assert nvml.nvmlDeviceGetHandleByUUID(b"GPU-none", byref(found)) == 6

# CUDA is still untouched, so a child can start it.
assert cuda.cuDeviceGetCount(byref(number)) == 3
if not os.fork():
    os._exit(cuda.cuInit(0))
assert os.wait()[1] == cuda.cuInit(0) == 0

cuda.cuDeviceGetUuid_v2(text, 0)
identity = f"GPU-{uuid.UUID(bytes=text.raw[:16])}".encode()
assert (nvml.nvmlDeviceGetUUID(device, text, 96), text.value) == (0, identity)
assert (nvml.nvmlDeviceGetHandleByUUID(identity, byref(found)), found.value) == (0, device.value)
cuda.cuDeviceGetPCIBusId(text, 96, 0)
address = text.value
assert nvml.nvmlDeviceGetHandleByPciBusId_v2(address, byref(found)) == 0
assert nvml.nvmlDeviceGetPciInfo_v3(device, text) == 0
assert (text.value, text.raw[36:52]) == (address, b"0000" + address)
nvml.nvmlSystemGetCudaDriverVersion_v2(byref(number)), cuda.cuDriverGetVersion(byref(other))
assert number.value == other.value

nvml.nvmlDeviceGetName(device, text, 96), nvml.nvmlDeviceGetMemoryInfo(device, memory)
nvml.nvmlDeviceGetCudaComputeCapability(device, byref(number), byref(other))
print(json.dumps([text.value.decode(), memory[0], number.value, other.value]))
assert [nvml.nvmlShutdown(), nvml.nvmlShutdown()] == [0, 1]
"""


def test_nvml_agrees_with_the_driver(zluda):
    (device,) = json.loads(zluda.output("devices", "--json"))["devices"]
    said = zluda.output("run", "--", "python3", "-c", CLIENT, ZLUDA_COMPUTE_CAPABILITY="8.6")
    assert json.loads(said) == [device["name"], device["memory_bytes"], 8, 6]


def test_without_a_device_the_driver_counts_as_not_loaded(zluda):
    script = "import ctypes; print(ctypes.CDLL('libnvidia-ml.so.1').nvmlInit_v2())"
    assert zluda.output("run", "--device", "9:9", "--", "python3", "-c", script) == "9\n"


def test_nvidia_smi_answers_what_it_knows(zluda):
    (device,) = json.loads(zluda.output("devices", "--json"))["devices"]

    def smi(*arguments):
        return zluda.output("run", "--", "sh", "-c", 'nvidia-smi "$@"', "sh", *arguments)

    assert "not NVIDIA's" in smi()
    assert "CUDA Version: 13." in smi()
    assert smi("-L") == f"GPU 0: {device['name']} (UUID: {device['uuid']})\n"
    query, size = "--query-gpu=index,compute_cap,memory.total,memory.used", device["memory_bytes"]
    assert smi(query, "--format=csv").splitlines() == [
        "index, compute_cap, memory.total [MiB], memory.used [MiB]",
        f"0, 8.0, {size >> 20} MiB, [N/A]",
    ]
    assert (
        smi(query, "--format=csv,noheader,nounits", "-i", "0") == f"0, 8.0, {size >> 20}, [N/A]\n"
    )
    assert "colour" in zluda.complaint("run", "nvidia-smi", "--query-gpu=colour", "--format=csv")
    assert "no devices" in zluda.complaint("run", "nvidia-smi", "-i", "7")
