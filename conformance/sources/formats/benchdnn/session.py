"""benchdnn's stream of words: sticky options, and descriptors that run under the product of their lists."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from conformance.sources.formats.benchdnn.case import Options, read, types_of_config
from conformance.sources.formats.benchdnn.descriptor import is_descriptor
from conformance.sources.formats.statement import Statement
from conformance.sources.source import Place

Include = Callable[[str, Place, "Session"], Iterator[Statement]]

_IDLE = """alg allow_enum_tags_only attr_deterministic attr_same_pd_check attr_scratchpad canonical check_ref_impl
    cold_cache cpu_isa_hints ctx_exe ctx_init engine execution_mode fast_ref fast_ref_gpu fix_times_per_prb global_impl
    global_skip_impl impl max_ms_per_prb mem_check memory_kind mode mode_modifier num_streams perf_template
    repeats_per_prb skip_impl start stream_kind summary verbose"""
_DRIVERS = """binary bnorm brgemm concat conv deconv eltwise gnorm graph ip lnorm lrn matmul pool prelu reduction
    reorder resampling rnn sdpa self shuffle softmax sum zeropad"""
_KNOWN = {*_IDLE.split(), *_DRIVERS.split(), *Options._fields, "reset", "batch", "match", "cfg"}
_VERBOSITY = re.compile("-v[0-9]+")


def _split_option(word: str) -> tuple[str, str]:
    name, _, value = word.removeprefix("--").partition("=")
    return name.lower().replace("-", "_"), value.strip("\"'")


def is_word(word: str) -> bool:
    """Whether this is a descriptor, or an option that benchdnn has."""
    is_option = word.startswith("--") and _split_option(word)[0] in _KNOWN
    return is_option or is_descriptor(word) or _VERBOSITY.fullmatch(word) is not None


class Session:
    def __init__(self, include: Include) -> None:
        self._include = include
        self._driver = "conv"
        self._reset()

    def _reset(self) -> None:
        self._lists = {name: [default] for name, default in Options._field_defaults.items()}
        self._match = re.compile("")
        self._unknown: list[str] = []  # such an option might change the computation

    def feed(self, words: Iterable[str], place: Place) -> Iterator[Statement]:
        for word in words:
            if word.startswith("--"):
                yield from self._option(word, place)
            elif not _VERBOSITY.fullmatch(word):
                yield from self._descriptor(word, place)

    def _option(self, word: str, place: Place) -> Iterator[Statement]:
        name, value = _split_option(word)
        if name == "batch":
            yield from self._include(value, place, self)
        elif name == "reset":
            self._reset()
        elif name in _DRIVERS.split():
            self._driver = name
            self._reset()
        elif name == "match":
            try:
                self._match = re.compile(value)
            except re.error as error:
                raise place.error(f"--match: {error}") from None
        elif name == "cfg":
            self._lists["dt"] = [types_of_config(config) or "f32" for config in value.split(",")]
        elif name in self._lists:
            self._lists[name] = [each or Options._field_defaults[name] for each in value.split(",")]
        elif name not in _KNOWN:
            self._unknown.append(word.partition("=")[0])

    def _descriptor(self, word: str, place: Place) -> Iterator[Statement]:
        if self._driver != "conv":
            yield Statement.remark(place, f"left out: only --conv is supported, not --{self._driver}")
        elif self._unknown:
            yield Statement.remark(place, f"left out: the option {self._unknown[0]} is not known")
        elif self._match.search(word):
            yield Statement(place, partial(read, word), tuple(self._lists.values()))
