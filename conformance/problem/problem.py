"""The problem: what to compute. Immutable, hashable and valid by construction.

Each `_normalize_` function raises InvalidProblem, or returns the fields that give the problem its one spelling.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, NamedTuple

from conformance.errors import InputError, InvalidProblem
from conformance.problem.blocks import is_blocked
from conformance.problem.keys import fields_of, keys_of_id, parse_value, spell_id, spell_kind
from conformance.problem.layout import Layout, Tensor, overlaps
from conformance.problem.plain import PlainConv, make_plain, plain_tensor
from conformance.problem.postops import LONGEST_CHAIN, PER_CHANNEL, Link, PostOp, axis_letters
from conformance.problem.quantization import CHANNEL, NONE, Granularity
from conformance.problem.shape import Shape, spell
from conformance.problem.types import FP32, FP64, INT8, INT32, OUTPUT_ROLE, UINT8, ElementType, Signature
from conformance.problem.window import AUTO_PADS, PAD_MODES, Window, same_padding, widest_padding

FEATURES = (
    *("strided", "offset", "transposed", "flipped", "post-ops", "linked"),
    *("quantized", "blocked", "pad-mode", "cropped"),
)
_NO_FEATURES = frozenset[str]()
_OPERANDS = {"fwd": ("x", "w"), "dgrad": ("dy", "w"), "wgrad": ("x", "dy"), "bgrad": ("dy",)}
_OUTPUT = {"fwd": "y", "dgrad": "dx", "wgrad": "dw", "bgrad": "db"}


@dataclass(frozen=True)
class Step:
    """A post-op and its buffers. In a fused graph, values stay in registers and `source` and `target` are None."""

    op: PostOp
    operand: str | None  # a key of `inputs`; for `sum`, the output's own name
    source: str | None  # a key of `outputs`
    target: str | None


class Kind(NamedTuple):
    """A direction, signature and layout, with the start of the ids that have them."""

    direction: str
    signature: Signature
    layout: Layout
    spelled: str

    @staticmethod
    def of(direction: str, signature: Signature, layout: Layout) -> "Kind":
        return Kind(direction, signature, layout, spell_kind(direction, signature, layout))


@dataclass(frozen=True, kw_only=True)
class Problem:
    direction: str
    signature: Signature
    layout: Layout
    n: int
    c: int
    k: int
    groups: int
    size: Shape
    filter: Shape
    stride: Shape
    dilation: Shape
    pad_before: Shape  # negative where the input is cropped
    pad_after: Shape
    auto_pad: str = "none"  # any other of AUTO_PADS sets both pads
    pad_mode: str = "zeros"
    transposed: bool = False
    output_pad: Shape = ()
    flipped: bool = False
    x_strides: Shape | None = None
    w_strides: Shape | None = None
    y_strides: Shape | None = None
    offsets: Shape = (0, 0, 0)  # of x, w and y
    scales: Granularity = NONE
    zero_points: Granularity = NONE
    post_ops: tuple[PostOp, ...] = ()
    link: Link | None = None  # None for a fused graph
    name: str = field(default="", compare=False)
    out: Shape = field(init=False, compare=False)

    def __post_init__(self) -> None:
        for settle in (_normalize_auto_pad, _normalize_geometry, _normalize_memory, _normalize_graph):
            self.__dict__.update(settle(self))
        if self.is_quantized:
            _check_quantization(self)

    @staticmethod
    def parse(id: str) -> "Problem":
        try:
            return Problem.of(**keys_of_id(id))
        except InputError as error:
            raise type(error)(f"bad id {id!r}: {error}") from None

    @staticmethod
    def of(**keys: Any) -> "Problem":
        """A problem from a matrix's keys: `Problem.of(n=1, c=3, k=6, size="8x8", filter=3, pad=1)`."""
        return Problem.of_parsed({key: parse_value(key, value) for key, value in keys.items()})

    @staticmethod
    def of_parsed(values: Mapping[str, Any]) -> "Problem":
        """Passes by `__init__`, which sets frozen fields one at a time, and would be a fifth of a listing's time."""
        p = object.__new__(Problem)
        vars(p).update(fields_of(values))
        p.__post_init__()
        return p

    def replace(self, **changes: Any) -> "Problem":
        """A copy with other fields. Raises InvalidProblem if they do not fit together."""
        return replace(self, **changes)

    def in_kinds(self, kinds: Iterable[Kind]) -> Iterator["Problem"]:
        """What `replace` gives for each, at a tenth of the cost. For a problem on which no rule can then fail."""
        assert not (self.post_ops or self.is_quantized or self.x_strides or self.w_strides or self.y_strides)
        fields, geometry = self.__getstate__(), self.id.split("-", 3)[3]
        for direction, signature, layout, spelled in kinds:
            p = object.__new__(Problem)
            vars(p).update(fields, direction=direction, signature=signature, layout=layout, id=f"{spelled}-{geometry}")
            yield p

    @cached_property
    def id(self) -> str:
        return spell_id(self)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, or an engine that holds a problem would seem to change, and lose its state."""
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return f"Problem.parse({self.id!r})"

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def windows(self) -> tuple[Window, ...]:
        return tuple(map(Window, self.filter, self.stride, self.dilation, self.pad_before, self.pad_after))

    @property
    def has_same_padding(self) -> bool:
        """Whether the padding is what `pad: same` gives."""
        output_pad = self.output_pad if self.transposed else None
        same = same_padding(self.size, self.filter, self.stride, self.dilation, output_pad)
        return (self.pad_before, self.pad_after) == same

    @property
    def is_quantized(self) -> bool:
        return self.scales != NONE or self.zero_points != NONE

    @property
    def features(self) -> frozenset[str]:
        """The members of FEATURES that an engine must have named to be offered this problem."""
        strided = self.x_strides or self.w_strides or self.y_strides
        present = (
            strided,
            any(self.offsets),
            self.transposed,
            self.flipped,
            self.post_ops,
            self.link is not None,
            self.is_quantized,
            self.layout.is_blocked,
            self.auto_pad != "none" or self.pad_mode != "zeros",
            min(self.pad_before + self.pad_after) < 0,
        )
        return frozenset(compress(FEATURES, present)) if any(present) else _NO_FEATURES

    def shape(self, role: str) -> Shape:
        if role == "w":
            outer, inner = (self.c, self.k) if self.transposed else (self.k, self.c)
            return (outer, inner // self.groups, *self.filter)
        return (self.n, self.c, *self.size) if role == "x" else (self.n, self.k, *self.out)

    def _tensor(self, role: str) -> Tensor:
        index = "xwy".index(role)
        layout = getattr(self, f"{role}_strides") or self.layout[index]
        group_axis = 0 if role == "w" else 1
        return Tensor.of(self.signature[index], self.shape(role), layout, self.groups, group_axis, self.offsets[index])

    @cached_property
    def x(self) -> Tensor:
        return self._tensor("x")

    @cached_property
    def w(self) -> Tensor:
        return self._tensor("w")

    @cached_property
    def y(self) -> Tensor:
        return self._tensor("y")

    @property
    def operand_names(self) -> tuple[str, ...]:
        """The buffers that are multiplied and summed. The bias gradient only sums, so it has one."""
        return _OPERANDS[self.direction]

    @property
    def output_name(self) -> str:
        return _OUTPUT[self.direction]

    @cached_property
    def output(self) -> Tensor:
        if self.direction == "bgrad":
            shape = (1, self.k, *[1] * self.rank)
            return Tensor.of(self.signature.w, shape, "nchw", self.groups, offset=self.offsets[1])
        return self._tensor(OUTPUT_ROLE[self.direction])

    @cached_property
    def inputs(self) -> dict[str, Tensor]:
        """The operands, their zero points and scales, then the post-ops' operands. With `sum`, the output too."""
        tensors = {name: getattr(self, name[-1]) for name in self.operand_names}
        if self.is_quantized:
            tensors |= self._quantizers("zero", self.zero_points, INT32) | self._quantizers("scale", self.scales, FP32)
        return tensors | {step.operand: self._operand(step.op) for step in self.steps if step.operand}

    def _quantizers(self, suffix: str, granularity: Granularity, type: ElementType) -> dict[str, Tensor]:
        """Each is shaped as a bias is, with one channel if it serves a whole tensor."""
        tensors = {}
        for role, each, channels in zip("xwy", granularity, (self.c, self.k, self.k), strict=True):
            if each:
                channels, groups = (channels, self.groups) if each == CHANNEL else (1, 1)
                tensors[f"{role}_{suffix}"] = Tensor.of(type, (1, channels, *[1] * self.rank), "nchw", groups)
        return tensors

    @cached_property
    def outputs(self) -> dict[str, Tensor]:
        """In the order written: a linked graph's intermediates `t0`, `t1`, ..., and then the output."""
        if self.link is None:
            return {self.output_name: self.output}
        type, layout = self.link.type or self.output.type, self.link.layout or self.output_layout
        intermediate = Tensor.of(type, self.output.shape, layout, self.groups)
        return {f"t{index}": intermediate for index in range(len(self.post_ops))} | {self.output_name: self.output}

    @property
    def output_layout(self) -> str:
        return getattr(self.layout, OUTPUT_ROLE[self.direction])

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """An operand is named after its post-op, and numbered from the second on: `add`, `add2`."""
        buffers: list[str | None] = list(self.outputs) if self.link is not None else [None] * (len(self.post_ops) + 1)
        seen: Counter[str] = Counter()
        steps = []
        for index, op in enumerate(self.post_ops):
            seen[op.kind] += 1
            operand = f"{op.kind}{seen[op.kind] if seen[op.kind] > 1 else ''}" if op.has_operand else None
            steps.append(Step(op, self.output_name if op.kind == "sum" else operand, *buffers[index : index + 2]))
        return tuple(steps)

    @cached_property
    def epilogue(self) -> tuple[Step, ...]:
        """All that happens to a finished sum: `steps`, with the scales and the output's zero point in their places."""
        if not self.is_quantized:
            return self.steps

        def using(kind: str, *names: str) -> list[Step]:
            return [Step(PostOp(kind), name, None, None) for name in names if name in self.inputs]

        early = int(self.has_integer_bias)
        dequantize, requantize = using("mul", "x_scale", "w_scale"), using("div", "y_scale") + using("add", "y_zero")
        return (*self.steps[:early], *dequantize, *self.steps[early:], *requantize)

    @property
    def has_integer_bias(self) -> bool:
        """Whether the chain starts with an int32 bias, which a quantised convolution adds before its scales."""
        return bool(self.post_ops) and self.post_ops[0].kind == "bias" and self.inputs["bias"].type == INT32

    def _operand(self, op: PostOp) -> Tensor:
        """Has the output's rank, with size 1 along the axes over which it is broadcast."""
        if op.kind == "sum":
            return self.output
        axes = "c" if op.kind in PER_CHANNEL else op.axes
        sizes = zip(axis_letters(self.rank), self.output.shape, strict=True)
        shape = tuple(size if axis in axes else 1 for axis, size in sizes)
        type = op.type or operand_type(self, op)
        layout = self.output_layout.removeprefix("g")
        if is_blocked(layout) and (op.kind in PER_CHANNEL or shape != self.output.shape):
            layout = "nchw"
        return Tensor.of(type, shape, layout, self.groups if "c" in axes or is_blocked(layout) else 1)

    @cached_property
    def plain(self) -> PlainConv:
        return make_plain(self)

    @cached_property
    def plain_copies(self) -> dict[str, Tensor]:
        """For each buffer with blocks or a zero point, the tensor in which the reference wants its elements."""
        if not (self.layout.is_blocked or self.zero_points):
            return {}
        tensors = (self.inputs | self.outputs).items()
        return {name: plain for name, tensor in tensors if (plain := plain_tensor(self, name, tensor)) is not tensor}


_MOST_ELEMENTS = 2**56
_LEAST = {"size": 1, "filter": 1, "stride": 1, "dilation": 1, "pad_before": -math.inf, "pad_after": -math.inf}


def _normalize_auto_pad(p: Problem) -> dict[str, Any]:
    if p.auto_pad == "none":
        return {}
    if p.auto_pad not in AUTO_PADS:
        raise InvalidProblem(f"{p.auto_pad!r} is no auto_pad")
    _check_axes("stride", p.stride, p.rank, 1)
    output_pad = (p.output_pad if any(p.output_pad) else (0,) * p.rank) if p.transposed else None
    fewer, more = same_padding(p.size, p.filter, p.stride, p.dilation, output_pad)
    pads = {"same_upper": (fewer, more), "same_lower": (more, fewer), "valid": ((0,) * p.rank,) * 2}[p.auto_pad]
    return {"pad_before": pads[0], "pad_after": pads[1]}


def _normalize_geometry(p: Problem) -> dict[str, Any]:
    if p.direction not in OUTPUT_ROLE:
        raise InvalidProblem(f"{p.direction!r} is no direction")
    if min(p.n, p.c, p.k, p.groups) < 1:
        key = next(key for key in ("n", "c", "k", "groups") if getattr(p, key) < 1)
        raise InvalidProblem(f"{key} must be at least 1, not {getattr(p, key)}")
    if p.c % p.groups or p.k % p.groups:
        raise InvalidProblem(f"{p.groups} groups do not divide both c = {p.c} and k = {p.k}")
    output_pad, out = _normalize_spatial(
        _Spatial(p.size, p.filter, p.stride, p.dilation, p.pad_before, p.pad_after, p.transposed, p.output_pad)
    )
    activations = p.n * max(p.c * math.prod(p.size), p.k * math.prod(out))
    if max(activations, p.k * p.c // p.groups * math.prod(p.filter)) > _MOST_ELEMENTS:
        raise InvalidProblem("a tensor has more than 2^56 elements")
    return {"output_pad": output_pad, "out": out, "pad_mode": p.pad_mode if p.pad_mode == "zeros" else _pad_mode(p)}


def _pad_mode(p: Problem) -> str:
    """Without padding, every mode is `zeros`."""
    pads = p.pad_before + p.pad_after
    if p.pad_mode not in PAD_MODES:
        raise InvalidProblem(f"{p.pad_mode!r} is no pad_mode")
    if p.transposed or min(pads) < 0:
        raise InvalidProblem(f"{p.pad_mode} padding is not for a transposed or cropped convolution")
    if any(pad > widest_padding(p.pad_mode, size) for pad, size in zip(pads, p.size * 2, strict=True)):
        raise InvalidProblem(f"{p.pad_mode} padding of {max(pads)} is too wide for the size {spell(p.size)}")
    return p.pad_mode if any(pads) else "zeros"


class _Spatial(NamedTuple):
    size: Shape
    filter: Shape
    stride: Shape
    dilation: Shape
    pad_before: Shape
    pad_after: Shape
    transposed: bool
    output_pad: Shape

    @property
    def rank(self) -> int:
        return len(self.size)


@lru_cache(4096)  # a matrix meets each window under many channels, types and layouts
def _normalize_spatial(spatial: _Spatial) -> tuple[Shape, Shape]:
    """The output padding and the output's size."""
    if not 1 <= spatial.rank <= 3:
        raise InvalidProblem(f"size has 1 to 3 dimensions, not {spatial.rank}")
    for key, least in _LEAST.items():
        _check_axes(key, getattr(spatial, key), spatial.rank, least)
    output_pad = _output_pad(spatial)
    return output_pad, _out(spatial, output_pad)


def _check_axes(key: str, values: Shape, rank: int, least: float) -> None:
    if len(values) != rank:
        raise InvalidProblem(f"{key} {spell(values)} has {len(values)} dimensions, but size has {rank}")
    if min(values) < least:
        raise InvalidProblem(f"{key} must be at least {least}, not {spell(values)}")


def _output_pad(spatial: _Spatial) -> Shape:
    pads = spatial.output_pad
    if not any(pads):
        return (0,) * spatial.rank
    _check_axes("output_pad", pads, spatial.rank, 0)
    if not spatial.transposed:
        raise InvalidProblem("output_pad needs a transposed convolution")
    if any(pad >= max(s, d) for pad, s, d in zip(pads, spatial.stride, spatial.dilation, strict=True)):
        raise InvalidProblem(f"output_pad {spell(pads)} must be less than the stride or the dilation")
    return pads


def _out(spatial: _Spatial, output_pad: Shape) -> Shape:
    windows = map(Window, spatial.filter, spatial.stride, spatial.dilation, spatial.pad_before, spatial.pad_after)
    out = tuple(
        window.size_for(size) + extra if spatial.transposed else window.out_for(size)
        for window, size, extra in zip(windows, spatial.size, output_pad, strict=True)
    )
    if min(out) < 1:
        cause = "the padding takes all of it" if spatial.transposed else "the filter reaches past the padded input"
        raise InvalidProblem(f"the output is empty: {cause}")
    return out


def _normalize_memory(p: Problem) -> dict[str, Any]:
    """Strides that a layout gives become that layout; a tensor that keeps its own takes its neighbours' name."""
    if len(p.offsets) != 3 or min(p.offsets) < 0 or max(p.offsets) > 255:
        raise InvalidProblem(f"offsets are 0 to 255 elements for each of x, w and y, not {spell(p.offsets)}")
    if not (p.x_strides or p.w_strides or p.y_strides):
        return {"layout": Layout.of(*p.layout)}
    fields: dict[str, Any] = {}
    names: list[str | None] = list(p.layout)
    for index, role in enumerate("xwy"):
        if strides := getattr(p, f"{role}_strides"):
            names[index] = _layout_with(p, role, strides)
            fields[f"{role}_strides"] = None if names[index] else strides
    shared = next((name for name in names if name and not is_blocked(name)), "nchw")
    return fields | {"layout": Layout.of(*(name or shared for name in names))}


def _layout_with(p: Problem, role: str, strides: Shape) -> str | None:
    shape = p.shape(role)
    if len(strides) != len(shape):
        raise InvalidProblem(f"{role}_strides {spell(strides)} must have {len(shape)} numbers, one for each axis")
    if min(strides) < 0 or overlaps(shape, strides):
        raise InvalidProblem(f"{role}_strides {spell(strides)} make elements of the shape {spell(shape)} overlap")
    if max(stride * size for stride, size in zip(strides, shape, strict=True)) > _MOST_ELEMENTS:
        raise InvalidProblem(f"{role}_strides {spell(strides)} span more than 2^56 elements")
    names = (getattr(p.layout, role).removeprefix("g"), "nchw", "nhwc")
    return next(
        (name for name in names if not is_blocked(name) and Tensor.of(FP32, shape, name).strides == strides), None
    )


def _normalize_graph(p: Problem) -> dict[str, Any]:
    if not p.post_ops:
        if p.link is not None:
            raise InvalidProblem("a linked graph needs post_ops")
        return {}
    if p.direction not in ("fwd", "dgrad"):
        raise InvalidProblem(f"post-ops follow fwd or dgrad, not {p.direction}")
    if sum(op.kind == "sum" for op in p.post_ops) > 1:
        raise InvalidProblem("a chain has at most one sum")
    link = p.link and Link(
        None if p.link.type == p.output.type else p.link.type,
        None if p.link.layout == p.output_layout else p.link.layout,
    )
    return {"post_ops": tuple(_normalize_step(p, op) for op in p.post_ops), "link": link}


def _normalize_step(p: Problem, op: PostOp) -> PostOp:
    shape = p.output.shape
    if op.shape and (len(op.shape) != len(shape) or any(a not in (1, b) for a, b in zip(op.shape, shape, strict=True))):
        raise InvalidProblem(f"the operand of {op.kind}, {spell(op.shape)}, does not broadcast to {spell(shape)}")
    axes = "".join(axis for axis, size in zip(axis_letters(p.rank), shape, strict=True) if axis in op.axes and size > 1)
    return replace(op, axes=axes, shape=None, type=None if op.type == operand_type(p, op) else op.type)


def _check_quantization(p: Problem) -> None:
    if p.direction != "fwd" or p.link is not None:
        raise InvalidProblem("scales and zero points are for a fused forward convolution")
    if not {p.signature.x, p.signature.w} <= {INT8, UINT8} or p.signature.accumulator != INT32:
        raise InvalidProblem(f"scales and zero points need int8 or uint8 operands and an int32 sum, not {p.signature}")
    if p.scales.x == CHANNEL:
        raise InvalidProblem("x has one scale: with one for each channel, the sum would not be an integer")
    if len(p.epilogue) > LONGEST_CHAIN:
        raise InvalidProblem(f"a chain has at most {LONGEST_CHAIN} steps, the scales and y's zero point included")


def operand_type(p: Problem, op: PostOp) -> ElementType:
    """The output's type, unless that is an integer or 8 bits wide; and a scale is never narrower than fp32."""
    type = p.output.type
    return FP32 if type.is_integer or type.nbytes == 1 or (op.kind == "scale" and type != FP64) else type
