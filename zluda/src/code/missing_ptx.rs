//! Says what would work, where code has no PTX.

use ext::cuda::CUDA_ERROR_NO_BINARY_FOR_GPU;

use super::Failure;
use crate::os::objects::{caller, file_at, name_of};

const REBUILD: &str = "rebuild it with `nvcc -arch=compute_75`, or add `-lineinfo`";
const NVIDIAS: [&str; 9] = [
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnpp",
];

/// The code came from this image. All of a file's images get the same message, which is shown once.
pub fn failure(image: &[u8]) -> Failure {
    let holder = file_at(image.as_ptr().addr());
    let is_loose_cubin =
        holder.is_none() && ext::code::Format::of(image) == ext::code::Format::Cubin;
    let file = holder.or_else(caller);
    let name = file.as_deref().map_or("the program".into(), name_of);
    let cure = if name.starts_with("libtorch") {
        "PyTorch's wheels on PyPI have none, so install conda-forge's `pytorch-gpu`".into()
    } else if NVIDIAS.iter().any(|it| name.starts_with(it)) {
        "this part of NVIDIA's library cannot run on another device".into()
    } else if is_loose_cubin {
        format!(
            "{REBUILD}. A program that also ships PTX, as Blender does, uses it for a capability that it has \
             no cubin for: try another ZLUDA_COMPUTE_CAPABILITY, such as 8.0 or 8.7"
        )
    } else {
        REBUILD.into()
    };
    let message =
        format!("a module of {name} holds machine code for NVIDIA GPUs but no PTX: {cure}");
    Failure::new(CUDA_ERROR_NO_BINARY_FOR_GPU, message)
}
