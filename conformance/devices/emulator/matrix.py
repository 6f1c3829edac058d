"""The MFMA and WMMA builtins: which there are, what they multiply, and which GPUs have them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from conformance.devices.emulator.targets import Target

PREFIX = "__builtin_amdgcn_"

_CDNA = ("cdna1", "cdna2", "cdna3", "cdna4")
_FP8_PAIRS = list(product(["fp8", "bf8"], repeat=2))


@dataclass(frozen=True)
class Instruction:
    """`blocks` products of an m x k and a k x m matrix."""

    layout: str
    m: int
    k: int
    blocks: int
    a: str
    b: str
    d: str
    families: tuple[str, ...]

    def as_cpp(self, target: Target) -> str:
        suffix = "_fnuz" if target.family == "cdna3" else ""
        names = {"fp8": f"e4m3{suffix}", "bf8": f"e5m2{suffix}"}
        types = ", ".join(f"emulator::Element::{names.get(name, name)}" for name in (self.a, self.b, self.d))
        shape = f"{self.m}, {self.k}, {self.blocks}"
        return f"emulator::MatrixInstruction<emulator::LaneLayout::{self.layout}, {shape}, {types}>{{}}"


def _mfma() -> Iterator[tuple[str, Instruction]]:
    def shapes(k: int) -> list[tuple[int, int, int]]:
        """(m, k, blocks) of the five instructions in which a lane holds `k` elements of each operand."""
        return [(32, k, 2), (16, k, 4), (4, k, 16), (32, 2 * k, 1), (16, 4 * k, 1)]

    table = [
        ("f32", "f32", "f32", "f32", shapes(1), _CDNA),
        ("f16", "f16", "f16", "f32", shapes(4), _CDNA),
        ("bf16", "bf16", "bf16", "f32", shapes(2), _CDNA[:2]),
        ("bf16_1k", "bf16", "bf16", "f32", shapes(4), _CDNA[1:]),
        ("i8", "i8", "i8", "i32", shapes(4)[:3], _CDNA),
        ("i8", "i8", "i8", "i32", shapes(4)[3:], _CDNA[:2]),
        ("f64", "f64", "f64", "f64", [(16, 4, 1), (4, 4, 4)], _CDNA[1:]),
        ("_i8", "i8", "i8", "i32", shapes(8)[3:], _CDNA[2:]),
        ("_xf32", "xf32", "xf32", "f32", shapes(2)[3:], ("cdna3",)),
        *((f"_{a}_{b}", a, b, "f32", shapes(8)[3:], _CDNA[2:]) for a, b in _FP8_PAIRS),
        ("_f16", "f16", "f16", "f32", shapes(8)[3:], _CDNA[3:]),
        ("_bf16", "bf16", "bf16", "f32", shapes(8)[3:], _CDNA[3:]),
        ("_i8", "i8", "i8", "i32", shapes(16)[3:], _CDNA[3:]),
    ]
    for suffix, a, b, d, sizes, families in table:
        for m, k, blocks in sizes:
            yield f"mfma_{d}_{m}x{m}x{k}{suffix}", Instruction("mfma", m, k, blocks, a, b, d, families)


def _wmma() -> Iterator[tuple[str, Instruction]]:
    for d, a in [("f32", "f16"), ("f32", "bf16"), ("f16", "f16"), ("bf16", "bf16"), ("i32", "i8")]:
        name = f"wmma_{d}_16x16x16_{a.replace('i8', 'iu8')}"
        gfx11 = Instruction("wmma_gfx11", 16, 16, 1, a, a, d, ("rdna3",))
        yield f"{name}_w32", gfx11
        if d == a:
            yield f"{name}_tied_w32", gfx11
        yield f"{name}_w32_gfx12", Instruction("wmma_gfx12", 16, 16, 1, a, a, d, ("rdna4",))
    for a, b in _FP8_PAIRS:
        yield f"wmma_f32_16x16x16_{a}_{b}_w32_gfx12", Instruction("wmma_gfx12", 16, 16, 1, a, b, "f32", ("rdna4",))


INSTRUCTIONS = {PREFIX + name: instruction for name, instruction in (*_mfma(), *_wmma())}
