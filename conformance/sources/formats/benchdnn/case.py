"""One descriptor under one value of each option."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from conformance.errors import InputError, unknown
from conformance.problem import Problem, Signature
from conformance.problem.rules import operand_type
from conformance.problem.types import FP32, FP64, TF32, default_accumulator, parse_type
from conformance.sources.formats.benchdnn.attributes import read_post_ops, read_scales, type_name, write_post_op
from conformance.sources.formats.benchdnn.descriptor import read_descriptor, write_descriptor
from conformance.sources.formats.benchdnn.memory import memory_keys, memory_options
from conformance.sources.formats.statement import whole_number

PROGRAM = "benchdnn"

_DIRECTIONS = {"FWD_B": "fwd", "FWD_D": "fwd", "FWD_I": "fwd", "BWD_D": "dgrad", "BWD_W": "wgrad", "BWD_WB": "wgrad"}


class Options(NamedTuple):
    """The options that bear on a problem, with their defaults. The later ones vary faster."""

    mb: str = "0"
    attr_zero_points: str = ""
    attr_dropout: str = ""
    attr_rounding_mode: str = ""
    attr_acc_mode: str = "strict"
    attr_scales: str = ""
    attr_post_ops: str = ""
    dir: str = "FWD_B"
    dt: str = "f32"
    bia_dt: str = "undef"
    attr_fpmath: str = "strict"
    strides: str = ""
    stag: str = "any"
    wtag: str = "any"
    dtag: str = "any"


_UNSUPPORTED = ("attr_zero_points", "attr_dropout", "attr_rounding_mode", "attr_acc_mode")


def read(descriptor: str, *values: str) -> Iterator[Problem]:
    """`values` are those of Options, in order."""
    options = Options(*values)
    for name in _UNSUPPORTED:
        if getattr(options, name).lower() != Options._field_defaults[name]:
            raise InputError(f"--{name.replace('_', '-')} is not supported")
    if (direction := options.dir.upper()) not in _DIRECTIONS:
        raise unknown("--dir", options.dir, _DIRECTIONS)
    signature = _signature(options)
    rank, keys = _keys(descriptor, options.mb, (options.stag, options.wtag, options.dtag), options.strides)
    bias = _bias_type(options, signature)
    steps = read_scales(options.attr_scales)
    if bias and _DIRECTIONS[direction] == "fwd":
        steps.append(f"bias:{bias}")
    steps += read_post_ops(options.attr_post_ops, rank)
    chain = "+".join(steps) or "none"
    yield Problem.of(**keys, signature=str(signature), direction=_DIRECTIONS[direction], post_ops=chain)
    if bias and _DIRECTIONS[direction] == "wgrad":
        keys = {key: value for key, value in keys.items() if key != "w_strides"}
        yield Problem.of(**keys, signature=str(signature._replace(w=parse_type(bias))), direction="bgrad")


@lru_cache(1024)  # each is asked for under every type and attribute
def _keys(descriptor: str, batch: str, tags: tuple[str, str, str], strides: str) -> tuple[int, Mapping[str, Any]]:
    keys = read_descriptor(descriptor)
    keys["n"] = whole_number("--mb", batch) or keys["n"]
    geometry = Problem.of(**keys)
    return geometry.rank, keys | memory_keys(geometry, "groups" in keys, tags, strides)


def _signature(options: Options) -> Signature:
    types = [parse_type(word) for word in options.dt.split(":")]
    if len(types) not in (1, 3) or TF32 in types:
        raise InputError(f"--dt takes one tensor type or SRC:WEI:DST, not {options.dt!r}")
    x, w, y = (types * 3)[:3]
    operand = y if options.dir.upper() == "BWD_D" else x
    signature = Signature(x, w, y, default_accumulator(operand))
    mode = options.attr_fpmath.lower().partition(":")[0]
    if mode == "strict" or FP32 not in (x, w):
        return signature
    if mode != "tf32" or set(types) != {FP32}:
        raise InputError(f"--attr-fpmath={options.attr_fpmath} is not supported with --dt={options.dt}")
    return signature._replace(accumulator=TF32)


def _bias_type(options: Options, signature: Signature) -> str | None:
    """FWD_B and BWD_WB overrule --bia-dt."""
    if options.dir.upper().endswith("B"):
        return "fp64" if signature.w == FP64 else "fp32"
    return None if options.bia_dt.lower() == "undef" else parse_type(options.bia_dt).name


def types_of_config(config: str) -> str:
    """The --dt for a value of the older --cfg, such as `u8s8f32`."""
    return re.sub("(?<=[0-9])(?=b?f[0-9]|[su][0-9])", ":", config.removesuffix("_wino"))


def write(p: Problem) -> list[str]:
    """The nearest arguments, which need not say all of the problem."""
    types = [type_name(type) for type in p.signature[:3]]
    direction = {"fwd": "FWD_D", "dgrad": "BWD_D"}.get(p.direction, "BWD_W")
    words = ["--conv", f"--dir={direction}", f"--dt={':'.join(types) if len(set(types)) > 1 else types[0]}"]
    words += memory_options(p)
    if p.signature.accumulator == TF32:
        words.append("--attr-fpmath=tf32")
    steps = list(p.post_ops)
    if steps and steps[0].kind == "scale":
        words.append("--attr-scales=wei:per_oc")
        del steps[0]
    if steps and steps[0].kind == "bias":
        bias = steps.pop(0)
        words.append(f"--bia-dt={type_name(bias.type or operand_type(p, bias))}")
    if steps:
        words.append("--attr-post-ops=" + "+".join(write_post_op(p, op) for op in steps))
    return [*words, write_descriptor(p)]
