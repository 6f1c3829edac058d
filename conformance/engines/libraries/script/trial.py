"""A script's runs: it fills guarded memory, makes the call, and sees what was written."""

import faulthandler
import itertools
from typing import Any

import numpy as np

GUARD = 4096  # elements on each side of a tensor
FILLS = ("integers", "uniform", "positive", "sparse", "ties")


def first_fault(call: Any, arrays: Any, tensors: dict, seconds: float, seed: int = 0, judge: Any = None) -> str | None:
    """`tensors` has a type, a shape, strides and an offset by name. The output comes last."""
    random, output = np.random.default_rng(seed), list(tensors)[-1]
    rounds = 2 if np.prod(tensors[output][1]) > 100 else 12
    for sentinel, fill in itertools.product([np.nan, 64.0] * rounds, FILLS):
        places, held, views = {}, {}, {}
        for name, (type, shape, strides, offset) in tensors.items():
            places[name] = GUARD + offset + sum(map(np.multiply, np.indices(shape, sparse=True), strides))
            memory = np.full(places[name].max() + 1 + GUARD, 85.0 if "int" in type else sentinel)
            if name != output or (judge and judge.finish):
                memory[places[name]] = draw(random, fill, type, shape)
            if fill == "sparse" and judge and name == judge.operands[-1]:
                memory[places[name]] *= random.random(shape) < 32 / judge.terms
            if fill == "ties" and judge and name == judge.operands[0] and type in ("float16", "bfloat16"):
                steps = 1024 if type == "float16" else 128  # exact sums, with a few more bits than the output holds
                memory[places[name]] = random.integers(-steps, steps, shape) / steps
            held[name] = arrays.upload(memory, type)
            views[name] = arrays.view(held[name][GUARD + offset :], shape, strides)
        before = {name: arrays.download(memory) for name, memory in held.items()}
        faulthandler.dump_traceback_later(seconds, exit=True)  # ends a call that hangs
        call(views)
        after = {name: arrays.download(memory) for name, memory in held.items()}
        faulthandler.cancel_dump_traceback_later()
        values, got = {name: before[name][at] for name, at in places.items()}, after[output][places[output]]
        if fault := judge and judge.fault(values, got, fill, arrays, tensors[output][0]):
            return f"{output}: {fault} (data: {fill}; around the tensors: {sentinel})"
        after[output][places[output]] = values[output]
        for name in tensors:
            if not np.array_equal(before[name], after[name], equal_nan=True):
                return f"memory in or around {name} was overwritten"
    return None


def draw(random: Any, fill: str, type: str, shape: tuple) -> Any:
    least = 0 if fill == "positive" or "uint" in type else -1
    if fill in ("integers", "ties"):
        return random.choice([-2, -1, 1, 2] if least else [1, 2], shape)
    return random.uniform(least, 1, shape) * {"uint8": 256, "int8": 128, "int32": 128}.get(type, 1)
