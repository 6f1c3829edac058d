"""The float64 reference of a whole problem."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance.errors import InputError
from conformance.oracle.chain import stage_of
from conformance.oracle.convolve import convolve
from conformance.oracle.intervals import Values, apply
from conformance.problem import PlainConv, Problem


def reference(problem: Problem | str, **inputs: ArrayLike) -> Values:
    """The output in float64 and in its logical shape, from the inputs that `problem.inputs` names.

    Post-ops are included. Nothing is rounded, the intermediates of a linked graph neither.
    """
    if isinstance(problem, str):
        problem = Problem.parse(problem)
    if inputs.keys() != problem.inputs.keys():
        raise InputError(f"{problem} takes {', '.join(problem.inputs)}, not {', '.join(inputs) or 'nothing'}")
    arrays = {name: _shaped(problem, name, values) for name, values in inputs.items()}
    operands = {name: problem.inputs[name].group(arrays[name]) for name in problem.operand_names}
    result = problem.output.ungroup(summed(problem.plain, operands))
    for step in problem.steps:
        result = apply(stage_of(step), result, arrays)
    return result


def summed(conv: PlainConv, operands: Mapping[str, NDArray[Any]], power: int = 1) -> Values:
    """The sums of the products, or of their squares. Operands go by buffer name; all shapes are grouped."""
    names = {"fwd": (conv.x_name, conv.w_name), "dgrad": (conv.y_name, conv.w_name)}
    a, b = names.get(conv.direction, (conv.x_name, conv.y_name))

    def raised(name: str) -> NDArray[Any]:
        return operands[name] if power == 1 else np.square(operands[name], dtype=np.float64)

    if a is None:  # the bias gradient has its channels where an activation has them, not where a filter does
        return convolve(conv, np.broadcast_to(1.0, conv.x.grouped_shape), raised(b)).swapaxes(1, 2)
    return convolve(conv, raised(a), raised(b))


def widen(values: NDArray[Any]) -> Values:
    with np.errstate(invalid="ignore"):  # an engine may write signalling NaNs
        return values.astype(np.float64)


def _shaped(problem: Problem, name: str, values: ArrayLike) -> Values:
    array, shape = np.asarray(values, np.float64), problem.inputs[name].shape
    if name not in problem.operand_names and array.ndim <= 1 and sorted(shape)[-1] == array.size == np.prod(shape):
        return array.reshape(shape)  # a bias as a plain vector
    if array.shape != shape:
        raise InputError(f"{name} has the shape {array.shape}, but {problem} needs {shape}")
    return array
