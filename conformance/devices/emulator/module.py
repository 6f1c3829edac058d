"""One build of a kernel, loaded into this process."""

import ctypes
import itertools
import re
from pathlib import Path

from conformance.devices.emulator.layout import SLOT_BYTES, Layout
from conformance.devices.emulator.runtime import FOLDER, Launch, Span, Spans
from conformance.devices.emulator.toolchain import HERE, ToolFailed, run_tool
from conformance.devices.protocol import Parameter, Region
from conformance.devices.source import PRELUDE
from conformance.errors import DeviceError

_KINDS = {b"p": "pointer", b"i": "integer", b"f": "float", b"s": "struct"}


class _Parameter(ctypes.Structure):
    _fields_ = (("nbytes", ctypes.c_uint), ("kind", ctypes.c_char))


class _Exports(ctypes.Structure):
    _fields_ = (("call", ctypes.c_void_p), ("parameters", ctypes.POINTER(_Parameter)))


class Module:
    def __init__(self, path: Path, layout: Layout, is_instrumented: bool) -> None:
        self.path = path
        self.layout = layout
        self.is_instrumented = is_instrumented
        try:
            table = _Exports.in_dll(ctypes.CDLL(str(path)), "emulator_exports")
        except OSError as error:
            raise DeviceError(f"cannot load a compiled kernel; CONFORMANCE_CACHE moves the cache: {error}") from None
        self._base = ctypes.addressof(table) - layout.exports
        self._call = table.call
        rows = itertools.takewhile(lambda row: row.nbytes, map(table.parameters.__getitem__, itertools.count()))
        self.parameters = tuple(Parameter(row.nbytes, _KINDS.get(row.kind)) for row in rows)

    def new_launch(self, dynamic_bytes: int) -> Launch:
        base, layout = self._base, self.layout
        static = [Region(f"the shared {name}", base + offset, nbytes) for name, offset, nbytes in layout.shared]
        dynamic = Region("the dynamic shared memory", base + layout.dynamic, dynamic_bytes)
        end = layout.dynamic + SLOT_BYTES
        return Launch(
            kernel=self._call,
            module=Span(b"", base, end),
            shared_slots=Span(b"", base + layout.slots, end - layout.slots),
            shared=Spans.of([*static, dynamic]),
        )

    def with_lines(self, message: bytes) -> str:
        """A message of the runtime, with each place in the code as a file and line."""
        return re.sub(r"\{code (\w+)\}", lambda match: self._line(int(match[1], 16)), message.decode(errors="replace"))

    def _line(self, return_address: int) -> str:
        """Of the functions that were inlined there, the innermost that is the user's."""
        try:
            frames = run_tool("addr2line", "--inlines", "-e", self.path, hex(return_address - 1))
        except (ToolFailed, DeviceError):
            frames = ""
        for file, line in re.findall(r"^(.+):([1-9]\d*)", frames, re.M):
            if not file.startswith((str(FOLDER), str(PRELUDE))) and not file.endswith("<kernel>"):
                return f"{file.removeprefix(HERE + '/')}:{line}"
        return "an unknown line"
