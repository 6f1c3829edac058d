"""What an AMD code object says about its kernels, in the msgpack note of its ELF file."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgpack

_ELF = b"\x7fELF"
_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_BUNDLE = b"CCOB"
_NOTE_SECTION = 7
_METADATA_NOTE = 32


@dataclass(frozen=True)
class ArgumentNote:
    offset: int
    nbytes: int
    is_pointer: bool


@dataclass(frozen=True)
class KernelNote:
    symbol: str
    arguments: tuple[ArgumentNote, ...]  # without the hidden ones, which the runtime adds
    threads_per_block: int
    static_shared_bytes: int
    wave_size: int


@dataclass(frozen=True)
class CodeObject:
    architecture: str
    kernels: dict[str, KernelNote]

    def named(self, name: str) -> list[KernelNote]:
        """The kernel with this symbol; failing that, the C++ kernels of this name, in any namespace."""
        if name in self.kernels:
            return [self.kernels[name]]
        mangled = "".join(f"{len(part)}{re.escape(part)}" for part in name.partition("<")[0].strip().split("::"))
        return [note for symbol, note in self.kernels.items() if re.match(rf"_Z(L?|N\w*?){mangled}", symbol)]


def read(image: bytes) -> list[CodeObject]:
    """The code objects in an ELF file or an offload bundle. Raises ValueError for anything else."""
    try:
        return [_code_object(_metadata(elf)) for elf in _elf_files(image)]
    except (struct.error, KeyError, TypeError, OverflowError, msgpack.UnpackException) as error:
        raise ValueError("it is cut short or damaged") from error


def _elf_files(image: bytes) -> Iterator[bytes]:
    if image.startswith(_ELF):
        yield image
        return
    if not image.startswith(_BUNDLE):
        raise ValueError("it is neither an ELF file nor an offload bundle")
    (entries,) = struct.unpack_from("<Q", image, len(_BUNDLE))
    position = len(_BUNDLE) + 8
    for _ in range(entries):
        offset, size, name_size = struct.unpack_from("<3Q", image, position)
        if b"amdgcn" in image[position + 24 :][:name_size]:
            yield image[offset : offset + size]
        position += 24 + name_size


def _metadata(elf: bytes) -> Any:
    table, entry_size, entries = struct.unpack_from("<Q10xHH", elf, 0x28)
    sections = [struct.unpack_from("<4xI16xQQ", elf, table + index * entry_size) for index in range(entries)]
    for kind, position, size in sections:
        end = position + size
        while kind == _NOTE_SECTION and position < end:
            name_size, note_size, note_kind = struct.unpack_from("<3I", elf, position)
            start = position + 12 + _padded(name_size)
            if note_kind == _METADATA_NOTE and elf.startswith(b"AMDGPU", position + 12):
                return msgpack.unpackb(elf[start : start + note_size])
            position = start + _padded(note_size)
    raise ValueError("it holds no kernels for an AMD GPU")


def _padded(size: int) -> int:
    return size + -size % 4


def _code_object(metadata: Any) -> CodeObject:
    architecture = metadata.get("amdhsa.target", "").partition("--")[2].partition(":")[0]
    return CodeObject(architecture, {kernel[".name"]: _kernel(kernel) for kernel in metadata["amdhsa.kernels"]})


def _kernel(kernel: Any) -> KernelNote:
    arguments = tuple(
        ArgumentNote(argument[".offset"], argument[".size"], argument[".value_kind"] != "by_value")
        for argument in kernel.get(".args", ())
        if not argument[".value_kind"].startswith("hidden_")
    )
    return KernelNote(
        symbol=kernel[".name"],
        arguments=arguments,
        threads_per_block=kernel[".max_flat_workgroup_size"],
        static_shared_bytes=kernel[".group_segment_fixed_size"],
        wave_size=kernel[".wavefront_size"],
    )
