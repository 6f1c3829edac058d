"""Where a kernel's shared variables lie: each at the start of a slot so large that an overrun meets no other."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from conformance.devices.emulator.dialect import SHARED_TAG
from conformance.devices.emulator.toolchain import run_tool

SLOT_BYTES = 1 << 19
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


class Variable(NamedTuple):
    name: str
    offset: int
    nbytes: int


class Symbols:
    """What a linked kernel defines and what it lacks."""

    def __init__(self, library: Path) -> None:
        listing = run_tool("readelf", "--symbols", "--wide", "--demangle", library).partition("'.symtab'")[2]
        rows = re.findall(r"^ *\d+: (\w+) +(\w+) (\w+) +(\w+) +\w+ +(\w+) (.+)$", listing, re.M)
        self.undefined = [name for *_, binding, section, name in rows if section == "UND" and binding != "WEAK"]
        self._offsets = {name: int(offset, 16) for offset, *_, name in rows}
        slots = range(self._offsets["emulator_slots"], self._offsets["emulator_dynamic_shared"])
        objects = [(int(offset, 16), int(size, 0), name) for offset, size, kind, *_, name in rows if kind == "OBJECT"]
        self.shared = [Variable(_plain_name(name), at, size) for at, size, name in sorted(objects) if at in slots]

    def as_record(self) -> dict[str, Any]:
        return {
            "shared": self.shared,
            "slots": self._offsets["emulator_slots"],
            "dynamic": self._offsets["emulator_dynamic_shared"],
            "exports": self._offsets["emulator_exports"],
        }


def _plain_name(symbol: str) -> str:
    name = re.search(rf"(\w+?)(?:\[abi:{SHARED_TAG}\])", symbol)
    return name[1] if name else "memory"
