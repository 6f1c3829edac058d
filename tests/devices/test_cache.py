import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from conformance.devices import Program, cache, source
from conformance.devices.source import PRELUDE, assemble


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFORMANCE_CACHE", str(tmp_path / "cache"))


def key(program):
    return assemble(program, PRELUDE / "hip.h").key


def test_of_parallel_workers_one_builds_and_all_see_the_whole():
    builds = []

    def build(path):
        builds.append(path)
        with path.open("w", buffering=1) as file:
            file.write("first\n")
            time.sleep(0.05)
            file.write("second\n")

    with ThreadPoolExecutor(8) as pool:
        seen = set(pool.map(lambda _: cache.cached(["key"], ".txt", build).read_text(), range(8)))
    assert (len(builds), seen) == (1, {"first\nsecond\n"})


def test_a_failed_build_leaves_nothing_to_find():
    def fail(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached(["key"], ".txt", fail)
    assert cache.cached(["key"], ".txt", lambda path: path.write_text("whole")).read_text() == "whole"


def test_parts_of_a_key_do_not_run_together():
    assert cache.digest(["ab", "c"]) != cache.digest(["a", "bc"])


def test_where_the_cache_lies(tmp_path, monkeypatch):
    assert cache.folder() == tmp_path / "cache"
    monkeypatch.delenv("CONFORMANCE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.folder() == tmp_path / "conv-conformance"
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert cache.cached(["key"], ".txt", lambda path: path.write_text("kept")).read_text() == "kept"


def test_the_key_follows_everything_in_a_program(tmp_path):
    plain = Program("__global__ void k() {}", "k")
    changes = [{"text": " "}, {"kernel": "j"}, {"defines": (("A", "1"),)}, {"options": ("-DA=2",)}]
    changes += [{"options": ("-O1",)}, {"include_dirs": (tmp_path,)}, {"options": ("-DHIP_A",)}, {}]
    assert len({key(replace(plain, **change)) for change in changes}) == len(changes)
    assert key(plain) == key(replace(plain))


@pytest.mark.parametrize(
    "given",
    [
        {"text": '#include "include/outer.h"'},
        {"text": "  #  include <outer.h>", "options": ("-I", "include")},
        {"text": '#if __has_include("outer.h")\n#endif', "options": ("-isystem", "include")},
        {"text": "#include <outer.h>", "options": ("-idirafter", "include")},
        {"text": "#include <outer.h>", "options": ("--include-directory=include",)},
        {"text": "", "options": ("-include", "include/outer.h")},
        {"text": "", "options": ("--include=include/outer.h",)},
        {"text": "", "options": ("-imacros", "include/outer.h")},
    ],
)
def test_the_key_follows_a_header_of_a_header(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "include").mkdir()
    (tmp_path / "include/outer.h").write_bytes(b'// caf\xe9\n#include "outer.h"\n#include "../inner.h"')
    program = Program(kernel="k", path=tmp_path / "k.hip", **given)
    keys = {key(program)}
    for text in ("int a;", "int b;"):
        (tmp_path / "inner.h").write_text(text)
        keys.add(key(program))
    assert len(keys) == 3


def test_an_include_named_by_a_macro_is_never_taken_from_another_process(monkeypatch):
    computed, plain = Program("#include HEADER", "k"), Program("#include <cstdint>", "k")
    before = key(computed), key(plain)
    monkeypatch.setattr(source, "_THIS_PROCESS", "another")
    assert (key(computed) == before[0], key(plain) == before[1]) == (False, True)


def test_each_target_has_its_own_entry_which_is_used_again(build):
    program = Program("__global__ void k(int* y) { *y = __CUDA_ARCH__; }", "k")
    images = [build(architecture, program).image for architecture in ("sm_80", "sm_90", "sm_80")]
    assert images[0] == images[2] != images[1]
    assert len(list(cache.folder().glob("*.kernel"))) == 2
