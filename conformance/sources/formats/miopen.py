"""MIOpenDriver command lines."""

import re
from collections.abc import Iterator, Sequence

from conformance.errors import InputError, unknown
from conformance.problem import Problem, Signature
from conformance.problem.keys import parse_value
from conformance.problem.window import same_padding
from conformance.sources.formats.statement import whole_number

PROGRAM = "MIOpenDriver"

_VERBS = {
    "conv": "fp32",
    "convfp16": "fp16",
    "convbfp16": "bf16",
    "convint8": "int8/int8/int32/int32",
    "convfp8": "fp8e4m3fnuz",
    "convbfp8": "fp8e5m2fnuz",
}
_DIRECTION_BITS = {"fwd": 1, "dgrad": 2, "wgrad": 4}
# Each flag's long name, with its letter and default.
_PROBLEM_FLAGS = {
    "batchsize": ("n", "100"),
    "in_channels": ("c", "3"),
    "in_d": ("!", "32"),
    "in_h": ("H", "32"),
    "in_w": ("W", "32"),
    "out_channels": ("k", "32"),
    "fil_d": ("@", "3"),
    "fil_h": ("y", "3"),
    "fil_w": ("x", "3"),
    "pad_d": ("$", "0"),
    "pad_h": ("p", "0"),
    "pad_w": ("q", "0"),
    "conv_stride_d": ("#", "1"),
    "conv_stride_h": ("u", "1"),
    "conv_stride_w": ("v", "1"),
    "dilation_d": ("^", "1"),
    "dilation_h": ("l", "1"),
    "dilation_w": ("j", "1"),
    "trans_output_pad_d": ("%", "0"),
    "trans_output_pad_h": ("Y", "0"),
    "trans_output_pad_w": ("X", "0"),
    "spatial_dim": ("_", "2"),
    "in_layout": ("I", "NCHW"),
    "fil_layout": ("f", "NCHW"),
    "out_layout": ("O", "NCHW"),
    "mode": ("m", "conv"),
    "pad_mode": ("z", "default"),
    "group_count": ("g", "1"),
    "forw": ("F", "0"),
    "bias": ("b", "0"),
    "math_type": ("M", "1"),  # 0 lets fp32 use TF32
}
_UNSUPPORTED_FLAGS = {
    "tensor_vect": ("Z", "0"),
    "vector_length": ("L", "1"),
    "pad_val": ("r", "0"),
    "in_cast_type": ("U", "-1"),
    "wei_cast_type": ("R", "-1"),
    "out_cast_type": ("T", "-1"),
}
_IDLE_FLAGS = {
    "iter": "i",
    "verify": "V",
    "time": "t",
    "wall": "w",
    "search": "s",
    "printconv": "P",
    "solution": "S",
    "gpualloc": "G",
    "dump_output": "o",
    "verification_cache": "C",
    "in_data": "d",
    "weights": "e",
    "in_bias": "a",
    "dout_data": "D",
    "init_output_nan": "N",
    "tuning_policy": "&",
    "gpubuffer_check": "~",
    "use_hip_graph": "J",
}
_DEFAULTS = {name: default for name, (_, default) in (_PROBLEM_FLAGS | _UNSUPPORTED_FLAGS).items()}
_LETTERS = {name: letter for name, (letter, _) in (_PROBLEM_FLAGS | _UNSUPPORTED_FLAGS).items()} | _IDLE_FLAGS
FLAGS = {f"--{name}": name for name in _LETTERS} | {f"-{letter}": name for name, letter in _LETTERS.items()}
_AXIS_FLAGS = {
    "size": "in",
    "filter": "fil",
    "pad": "pad",
    "stride": "conv_stride",
    "dilation": "dilation",
    "output_pad": "trans_output_pad",
}
_LAYOUT_FLAGS = ("in_layout", "fil_layout", "out_layout")


def is_verb(word: str) -> bool:
    return re.fullmatch("conv(b?fp[0-9]+|int[0-9]+|[bt]f[0-9]+)?", word.lower()) is not None


def read(words: Sequence[str], is_logged: bool = False) -> Iterator[Problem | str]:
    """`words` start at the verb. A line from a log gives a grouped transposed convolution's -k per group."""
    verb = words[0].lower()
    if verb not in _VERBS:
        raise unknown("MIOpenDriver operation", words[0], _VERBS)
    flags = _DEFAULTS | _flags(words[1:])
    for name in _UNSUPPORTED_FLAGS:
        if flags[name] != _DEFAULTS[name]:
            raise InputError(f"--{name} {flags[name]} is not supported")
    keys = _geometry(flags, is_logged)
    is_tf32 = _word(flags, "math_type", ("0", "1")) == "0" and verb == "conv"
    keys |= {
        "signature": "tf32" if is_tf32 else _VERBS[verb],
        "layout": "/".join(flags[name] for name in _LAYOUT_FLAGS),
    }
    mask, has_bias = _number(flags, "forw") or 7, _number(flags, "bias") != 0
    if mask > 7:
        raise InputError(f"--forw is a mask of 1, 2 and 4, not {mask}")
    for direction in (direction for direction, bit in _DIRECTION_BITS.items() if mask & bit):
        if verb == "convint8" and direction != "fwd":
            yield "left out: the backward passes, which MIOpen does not have for int8"
            continue
        yield Problem.of(**keys, direction=direction, post_ops="bias" if has_bias and direction == "fwd" else "none")
        if has_bias and direction == "wgrad":
            yield Problem.of(**keys, direction="bgrad")
    if "fp8" in verb:
        yield f"{verb} is read as {_VERBS[verb]}, the form that gfx942 has"


def _flags(words: Sequence[str]) -> dict[str, str]:
    """The last of a repeated flag counts. Prose may follow the line, but no flag may hide in it."""
    flags, rest = {}, iter(words)
    for word in rest:
        if not word.startswith("-"):
            if not word[0].isalpha() or any(later in FLAGS for later in rest):
                raise InputError(f"expected a flag, not {word!r}")
            break
        flag, equals, value = word.partition("=")
        if (name := FLAGS.get(flag.lower() if flag.startswith("--") else flag)) is None:
            raise unknown("MIOpenDriver flag", flag, (f"--{name}" for name in _LETTERS))
        flags[name] = value if equals else next(rest, "").rstrip(".:")
        if not flags[name] or flags[name] in FLAGS:
            raise InputError(f"{flag} has no value")
    return flags


def _number(flags: dict[str, str], name: str) -> int:
    return whole_number(f"-{_LETTERS[name]} (--{name})", flags[name])


def _word(flags: dict[str, str], name: str, choices: Sequence[str]) -> str:
    if flags[name].lower() not in choices:
        raise unknown(f"--{name}", flags[name], choices)
    return flags[name].lower()


def _geometry(flags: dict[str, str], is_logged: bool) -> dict[str, object]:
    axes = "dhw"[-int(_word(flags, "spatial_dim", ("2", "3"))) :]
    window = {key: [_number(flags, f"{stem}_{axis}") for axis in axes] for key, stem in _AXIS_FLAGS.items()}
    transposed = _word(flags, "mode", ("conv", "trans")) == "trans"
    pad_mode = _word(flags, "pad_mode", ("default", "same", "valid"))
    if not transposed:
        del window["output_pad"]
        if pad_mode != "default" and {1} in (set(window["dilation"]), set(window["filter"])):
            window["pad"] = _same_pad(window) if pad_mode == "same" else [0]
    n, c, k, groups = (_number(flags, name) for name in ("batchsize", "in_channels", "out_channels", "group_count"))
    groups = max(groups, 1)
    if transposed and is_logged:
        k *= groups
    return {**window, "n": n, "c": c, "k": k, "groups": groups, "transposed": transposed}


def _same_pad(window: dict[str, list[int]]) -> list[int]:
    """The driver pads both sides with the smaller half, so the output may be one short."""
    size, filter, stride = (parse_value(key, window[key]) for key in ("size", "filter", "stride"))
    before, _ = same_padding(size, filter, stride, dilation=(1,) * len(size))
    return list(before)


def write(p: Problem) -> list[str]:
    """The nearest line, which need not say all of the problem."""
    verb = next((verb for verb, types in _VERBS.items() if Signature.parse(types) == p.signature), "conv")
    flags: dict[str, object] = {"batchsize": p.n, "in_channels": p.c, "out_channels": p.k, "group_count": p.groups}
    for key, stem in _AXIS_FLAGS.items():
        if key != "output_pad" or any(p.output_pad):
            values = p.pad_before if key == "pad" else getattr(p, key)
            flags |= {f"{stem}_{axis}": value for axis, value in zip("dhw"[-p.rank :], values, strict=True)}
    for name, layout in zip(_LAYOUT_FLAGS, p.layout, strict=True):
        if layout != "nchw":
            flags[name] = "NDHWC" if p.rank == 3 else "NHWC"
    flags |= {"mode": "trans" if p.transposed else "conv", "forw": _DIRECTION_BITS.get(p.direction, 0)}
    if p.rank == 3:
        flags["spatial_dim"] = 3
    if p.post_ops:
        flags["bias"] = 1
    words = [verb]
    for name in (name for name in _PROBLEM_FLAGS if name in flags):
        is_short = _LETTERS[name].isalpha() and name not in _LAYOUT_FLAGS
        words += [f"-{_LETTERS[name]}" if is_short else f"--{name}", str(flags[name])]
    return words
