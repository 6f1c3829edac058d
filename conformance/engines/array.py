"""The engine for anything that Python can call on NumPy arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from conformance.devices.buffer import DeviceBuffer, host_bytes
from conformance.devices.protocol import Memory
from conformance.engines.engine import Buffers, Engine, Execution, call
from conformance.errors import KernelFault
from conformance.problem import Problem, Tensor


@dataclass(frozen=True, eq=False, kw_only=True)
class ArrayEngine(Engine):
    """The arrays are views of the guarded buffers. A function that names `out` also gets the output's.

    For a linked graph it returns a mapping with every buffer of `p.outputs`.
    """

    needs_device: ClassVar[bool] = False

    def prepare(self, p: Problem, device: Memory, variant: Any) -> Execution:
        def run(buffers: Buffers, sanitize: bool) -> None:
            inputs = {name: _view(buffers[name], tensor) for name, tensor in p.inputs.items()}
            outputs = {name: _view(buffers[name], tensor) for name, tensor in p.outputs.items()}
            offered = {"device": device.info, "variant": variant, "out": outputs[p.output_name]}
            returned = call(self.function, p, always=inputs, **offered)
            if returned is None:
                return
            arrays = returned if isinstance(returned, Mapping) else {p.output_name: returned}
            for name in outputs.keys() & arrays.keys():
                _store(name, np.asarray(arrays[name]), outputs[name], p.outputs[name])

        return Execution(run)


def _view(buffer: DeviceBuffer, tensor: Tensor) -> NDArray[Any]:
    """In the grouped shape where the layout has no strides for the logical one."""
    memory = host_bytes(buffer.ptr, buffer.nbytes)
    return tensor.view(memory) if tensor.has_strides else tensor.grouped_view(memory)


def _store(name: str, returned: NDArray[Any], view: NDArray[Any], tensor: Tensor) -> None:
    if returned.dtype.kind in "cSU":
        raise KernelFault("error", f"the engine returned {returned.dtype} values, but {name} holds real numbers")
    if name == "db" and returned.shape == (tensor.elements,):
        returned = returned.reshape(tensor.shape)
    if returned.shape == tensor.shape and not tensor.has_strides:
        returned = tensor.group(returned)
    if returned.shape != view.shape:
        raise KernelFault("error", f"the engine returned the shape {returned.shape}, but {name} has {tensor.shape}")
    with np.errstate(invalid="ignore"):
        view[...] = returned if returned.dtype == tensor.dtype else tensor.type.round(returned)
