"""The engine for compiled libraries, which work on the device's buffers."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from conformance.devices.protocol import Memory
from conformance.engines.engine import Buffers, Engine, Execution, call
from conformance.problem import Problem


@dataclass(frozen=True, eq=False, kw_only=True)
class DeviceEngine(Engine):
    workspace: int | Callable[..., int] = 0
    in_stream: bool = False

    def prepare(self, p: Problem, device: Memory, variant: Any) -> Execution:
        context = {"device": device.info, "variant": variant}

        def start(buffers: Buffers) -> None:
            try:
                call(self.function, p, buffers, device.stream, **context)
            finally:
                device.activate()

        def run(buffers: Buffers, sanitize: bool) -> None:
            if not self.in_stream:
                device.wait()  # the library may use a stream that does not wait for our fills
            start(buffers)
            device.wait()

        workspace = call(self.workspace, p, **context) if callable(self.workspace) else self.workspace
        return Execution(run, operator.index(workspace), start=start if self.in_stream else None)
