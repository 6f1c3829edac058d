"""Where a kernel's shared variables lie: each at the start of a slot so large that an overrun meets no other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.devices.emulator.dialect import SHARED_TAG
from conformance.devices.emulator.toolchain import run_tool

SLOT_BYTES = 1 << 19  # as in launch.h
MANGLED_TAG = f"B{len(SHARED_TAG)}{SHARED_TAG}"

# An empty slot, the static variables, then the dynamic memory.
LINKER_SCRIPT = f"""
SECTIONS {{
    .shared (NOLOAD) : SUBALIGN({SLOT_BYTES}) {{
        emulator_slots = .;
        . += {SLOT_BYTES};
        *(.bss.*{MANGLED_TAG}*)
        . = ALIGN({SLOT_BYTES});
        emulator_dynamic_shared = .;
        . += {SLOT_BYTES};
    }}
}} INSERT AFTER .bss;
"""


@dataclass(frozen=True)
class Layout:
    """Offsets in a kernel's library."""

    shared: Sequence[tuple[str, int, int]]  # each variable's name, offset and size
    slots: int
    dynamic: int
    exports: int

    @property
    def shared_bytes(self) -> int:
        return sum(nbytes for *_, nbytes in self.shared)


def read_symbols(library: Path) -> tuple[Layout, list[str]]:
    """The layout, and the symbols that the library lacks."""
    listing = run_tool("readelf", "--symbols", "--wide", "--demangle", library).partition("'.symtab'")[2]
    rows = re.findall(r"^ *\d+: (\w+) +(\w+) (\w+) +(\w+) +\w+ +(\w+) (.+)$", listing, re.M)
    offsets = {name: int(offset, 16) for offset, *_, name in rows}
    slots, dynamic = offsets["emulator_slots"], offsets["emulator_dynamic_shared"]
    objects = sorted((int(offset, 16), int(size, 0), name) for offset, size, kind, *_, name in rows if kind == "OBJECT")
    shared = [(_plain_name(name), offset, nbytes) for offset, nbytes, name in objects if slots <= offset < dynamic]
    undefined = [name for *_, binding, section, name in rows if section == "UND" and binding != "WEAK"]
    return Layout(shared, slots, dynamic, offsets["emulator_exports"]), undefined


def _plain_name(symbol: str) -> str:
    name = re.search(rf"(\w+?)(?:\[abi:{SHARED_TAG}\])", symbol)
    return name[1] if name else "memory"
