"""The problem: what to compute. Immutable, hashable and valid by construction."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

from conformance.errors import InputError
from conformance.problem import rules
from conformance.problem.ids import keys_of_id, spell_id
from conformance.problem.keys import fields_of, parse_value
from conformance.problem.layout import Layout
from conformance.problem.plain import PlainConv, make_plain
from conformance.problem.postops import PER_CHANNEL, Link, PostOp, axis_letters
from conformance.problem.shape import Shape
from conformance.problem.tensor import Tensor
from conformance.problem.types import OUTPUT_ROLE, Signature
from conformance.problem.window import Window, same_padding

FEATURES = ("strided", "offset", "transposed", "flipped", "post-ops", "linked")
_OPERANDS = {"fwd": ("x", "w"), "dgrad": ("dy", "w"), "wgrad": ("x", "dy"), "bgrad": ("dy",)}
_OUTPUT = {"fwd": "y", "dgrad": "dx", "wgrad": "dw", "bgrad": "db"}


@dataclass(frozen=True)
class Step:
    """A post-op and its buffers. In a fused graph, values stay in registers and `source` and `target` are None."""

    op: PostOp
    operand: str | None  # a key of `inputs`; for `sum`, the output's own name
    source: str | None  # a key of `outputs`
    target: str | None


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
    pad_before: Shape
    pad_after: Shape
    transposed: bool = False
    output_pad: Shape = ()
    flipped: bool = False
    x_strides: Shape | None = None
    w_strides: Shape | None = None
    y_strides: Shape | None = None
    offsets: Shape = (0, 0, 0)  # of x, w and y
    post_ops: tuple[PostOp, ...] = ()
    link: Link | None = None  # None for a fused graph
    name: str = field(default="", compare=False)
    out: Shape = field(init=False, compare=False)

    def __post_init__(self) -> None:
        for settle in (rules.settle_geometry, rules.settle_memory, rules.settle_graph):
            self.__dict__.update(settle(self))

    @staticmethod
    def parse(id: str) -> "Problem":
        try:
            return Problem.of(**keys_of_id(id))
        except InputError as error:
            raise type(error)(f"bad id {id!r}: {error}") from None

    @staticmethod
    def of(**keys: Any) -> "Problem":
        """A problem from a matrix's keys: `Problem.of(n=1, c=3, k=6, size="8x8", filter=3, pad=1)`."""
        return Problem(**fields_of({key: parse_value(key, value) for key, value in keys.items()}))

    def replace(self, **changes: Any) -> "Problem":
        """A copy with other fields. Raises InvalidProblem if they do not fit together."""
        return replace(self, **changes)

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
    def features(self) -> frozenset[str]:
        """The members of FEATURES that an engine must have named to be offered this problem."""
        strided = self.x_strides or self.w_strides or self.y_strides
        present = (strided, any(self.offsets), self.transposed, self.flipped, self.post_ops, self.link is not None)
        return frozenset(compress(FEATURES, present))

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
        """The operands, then those of the post-ops. With `sum`, the output is among them."""
        tensors = {name: getattr(self, name[-1]) for name in self.operand_names}
        return tensors | {step.operand: self._operand(step.op) for step in self.steps if step.operand}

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

    def _operand(self, op: PostOp) -> Tensor:
        """Has the output's rank, with size 1 along the axes over which it is broadcast."""
        if op.kind == "sum":
            return self.output
        axes = "c" if op.kind in PER_CHANNEL else op.axes
        sizes = zip(axis_letters(self.rank), self.output.shape, strict=True)
        shape = tuple(size if axis in axes else 1 for axis, size in sizes)
        type = op.type or rules.operand_type(self, op)
        return Tensor.of(type, shape, self.output_layout.removeprefix("g"), self.groups if "c" in axes else 1)

    @cached_property
    def plain(self) -> PlainConv:
        return make_plain(self)
