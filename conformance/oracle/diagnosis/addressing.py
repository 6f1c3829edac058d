"""Hypotheses that the engine reads or writes the wrong places."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conformance.oracle.diagnosis.hypothesis import Failure, Hypothesis
from conformance.oracle.diagnosis.places import axis_names, pixel_axes
from conformance.oracle.intervals import Values
from conformance.problem import Shape, Tensor
from conformance.problem.layout import LAYOUTS, packed_strides


def misread_inputs(failure: Failure) -> Iterator[Hypothesis]:
    yield from _flips(failure)
    yield from _layouts(failure)
    yield from _interleaved_groups(failure)
    for name in failure.problem.operand_names:
        values = failure.evidence.inputs[name]
        if len(values) > 1:
            first = {name: np.broadcast_to(values[:1], values.shape)}
            yield Hypothesis("wrong-group", f"every group reads the {name} of group 0", inputs=first)
        type = failure.problem.inputs[name].type
        if type.is_integer and type.nbytes == 1:
            other, word = (np.uint8, "unsigned") if type.min < 0 else (np.int8, "signed")
            misread = {name: values.astype(type.dtype).view(other).astype(np.float64)}
            yield Hypothesis("wrong-signedness", f"{name} is read as {word}", inputs=misread)


def _interleaved_groups(failure: Failure) -> Iterator[Hypothesis]:
    """Filter k meets group k % groups, where it should meet k / (filters in a group)."""
    conv, got = failure.problem.plain, failure.judgement.got
    if conv.direction == "fwd" and conv.groups > 1 and conv.k > 1 and not failure.judgement.bound.stages:
        w = failure.evidence.inputs[conv.w_name]
        dealt = w.reshape(conv.k, conv.groups, *w.shape[2:]).swapaxes(0, 1)
        by_image = got.swapaxes(0, 1).reshape(conv.n, conv.k, conv.groups, *conv.out)
        words = "the filters are dealt to the groups in turn, not in runs"
        yield Hypothesis("wrong-group", words, inputs={conv.w_name: dealt}, got=np.moveaxis(by_image, 2, 0))


def _flips(failure: Failure) -> Iterator[Hypothesis]:
    conv = failure.problem.plain
    long_axes = [axis for axis, taps in enumerate(conv.filter) if taps > 1]
    if long_axes:
        words = "the filter is not flipped" if conv.flipped else "the filter is flipped"
        yield Hypothesis("flipped-filter", words, replace(conv, flipped=not conv.flipped))
    for axis in long_axes if len(long_axes) > 1 else ():
        words = f"the filter is reversed along {pixel_axes(len(conv.filter))[axis]}"
        if conv.direction == "wgrad":
            yield Hypothesis("flipped-filter", words, got=np.flip(failure.judgement.got, 3 + axis))
        else:
            yield Hypothesis("flipped-filter", words, inputs={"w": np.flip(failure.evidence.inputs["w"], 3 + axis)})


def _other_orders(tensor: Tensor) -> dict[str, Shape]:
    """Grouped strides that an engine might take for the tensor's own, by what it would have assumed."""
    shape, is_filter = tensor.grouped_shape, tensor.group_axis == 0
    orders = {
        f"as {name}": packed_strides(shape, name if not is_filter else f"g{name}")
        for name in LAYOUTS[: 2 if is_filter else 4]
    }
    if tensor.span == tensor.elements:
        if len(shape) > 4:
            orders["with its last two axes exchanged"] = _exchanged(tensor, len(shape) - 2, len(shape) - 1)
        if is_filter:
            orders["with k and c exchanged"] = _exchanged(tensor, 1, 2)
    seen = {_effective(tensor, tensor.grouped_strides)}
    distinct = {}
    for words, strides in orders.items():
        if _effective(tensor, strides) not in seen:
            seen.add(_effective(tensor, strides))
            distinct[words] = strides
    return distinct


def _effective(tensor: Tensor, strides: Shape) -> Shape:
    return tuple(stride for stride, size in zip(strides, tensor.grouped_shape, strict=True) if size > 1)


def _exchanged(tensor: Tensor, first: int, second: int) -> Shape:
    """The strides of a packed tensor in which two axes have changed places in memory."""
    order = sorted(range(len(tensor.grouped_shape)), key=lambda axis: (tensor.grouped_strides[axis], -axis))
    strides, step = [0] * len(order), 1
    for axis in ({first: second, second: first}.get(axis, axis) for axis in order):
        strides[axis], step = step, step * tensor.grouped_shape[axis]
    return tuple(strides)


def memory_of(tensor: Tensor, values: Values) -> Values:
    """The elements where they lie, with zeros in the gaps."""
    memory = np.zeros(tensor.span)
    _view(memory, tensor.grouped_shape, tensor.grouped_strides)[...] = values
    return memory


def _view(memory: Values, shape: Shape, strides: Shape) -> Values:
    return np.ndarray(shape, np.float64, memory, strides=[stride * memory.itemsize for stride in strides])


def _reread(tensor: Tensor, values: Values, strides: Shape) -> Values:
    return _view(memory_of(tensor, values), tensor.grouped_shape, strides)


def _layouts(failure: Failure) -> Iterator[Hypothesis]:
    """One operand in another order; then several tensors in the same other one."""
    evidence, problem = failure.evidence, failure.problem
    tensors = {name: problem.inputs[name] for name in problem.operand_names} | {evidence.output: evidence.tensor}
    values = {**evidence.inputs, evidence.output: failure.judgement.got}
    orders = {name: _other_orders(tensor) for name, tensor in tensors.items()}
    for count in range(1, len(tensors) + 1):
        for names in itertools.combinations(tensors, count):
            for words in (words for words in orders[names[0]] if all(words in orders[name] for name in names)):
                reread = {name: _reread(tensors[name], values[name], orders[name][words]) for name in names}
                got = reread.pop(evidence.output, None)
                explanation = f"{' and '.join(names)} {'are' if count > 1 else 'is'} addressed {words}"
                yield Hypothesis("swapped-layout", explanation, inputs=reread, got=got)


def misread_intermediate(failure: Failure) -> Iterator[Hypothesis]:
    """For a later step of a linked graph."""
    name = next(str(step.source) for step in failure.problem.steps if step.target == failure.evidence.output)
    source = failure.problem.outputs[name]
    for words, strides in _other_orders(source).items():
        sums = _reread(source, failure.judgement.sums, strides)
        yield Hypothesis("swapped-layout", f"{name} is read {words}", sums=sums)


def misplaced_output(failure: Failure) -> Iterator[Hypothesis]:
    tensor = failure.evidence.tensor
    sums = tensor.ungroup(failure.judgement.sums)
    for axis, name in enumerate(axis_names(failure.problem)):
        if sums.shape[axis] > 1:
            moved = {
                f"the result of the next {name}": np.roll(sums, -1, axis),
                f"the result of the previous {name}": np.roll(sums, 1, axis),
                f"the result of {name} = 0": np.broadcast_to(sums.take([0], axis), sums.shape),
                f"the result from the other end of {name}": np.flip(sums, axis),
            }
            for words, values in moved.items():
                yield Hypothesis("misplaced-output", f"each element holds {words}", sums=tensor.group(values))
