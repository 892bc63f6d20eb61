"""Reads the facts that matter from a SPIR-V module and from ocloc's output."""

import re
import struct
from dataclasses import dataclass

OP_TYPE_POINTER = 32
OP_CONVERT_U_TO_PTR = 120
CROSS_WORKGROUP = 5
SPIRV_HEADER_WORDS = 5

# Intel's driver makes other allocations resident only for a kernel with one of these marks.
INDIRECT = re.compile(
    r"\b(is_ptr: +true|indirect_stateless_count: +[1-9]|has_non_kernel_arg_\w+: +(1|true))"
)
# An access through a surface has a 32-bit offset, and cannot leave its buffer.
STATEFUL = re.compile(r"\b(addrmode: +(stateful|bindless)|binding_table_indices:)")


def makes_global_pointers(spirv: bytes) -> bool:
    """Whether the module turns an integer into a pointer to global memory."""
    words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
    global_pointers = set()
    at = SPIRV_HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        if opcode == OP_TYPE_POINTER and words[at + 2] == CROSS_WORKGROUP:
            global_pointers.add(words[at + 1])
        if opcode == OP_CONVERT_U_TO_PTR and words[at + 1] in global_pointers:
            return True
        at += max(length, 1)
    return False


def section(elf: bytes, name: bytes) -> bytes:
    """A section of a 64-bit ELF file, or nothing."""
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    stride, count, names_index = struct.unpack_from("<HHH", elf, 0x3A)
    headers = [struct.unpack_from("<I20xQQ", elf, table + i * stride) for i in range(count)]
    names = headers[names_index][1]
    for name_offset, offset, size in headers:
        if elf.startswith(name + b"\0", names + name_offset):
            return elf[offset : offset + size]
    return b""


@dataclass(frozen=True)
class Code:
    """What the compiler says about the one kernel in a binary."""

    simd_width: int
    spill_bytes: int
    is_stateful: bool
    is_marked_indirect: bool


def read_code(elf: bytes, kernel: str = "cuda_kernel") -> Code | None:
    """None if the compiler dropped the kernel, which it does without a message."""
    info = section(elf, b".ze_info").decode(errors="replace")
    kernels = re.split(r"^  - name: +", info, flags=re.MULTILINE)
    text = next((text for text in kernels if text.startswith(f"{kernel}\n")), "")
    width = re.search(r"\bsimd_size: +(\d+)", text)
    if width is None:
        return None
    spill = re.search(r"\bspill_size: +(\d+)", text)
    return Code(
        simd_width=int(width[1]),
        spill_bytes=int(spill[1]) if spill else 0,
        is_stateful=bool(STATEFUL.search(text)),
        is_marked_indirect=bool(INDIRECT.search(text)),
    )
