import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from conformance.cli import options
from conformance.oracle import CONTRACTS, OPTIONAL_PROBES, RULES
from conformance.report.jsonl import read_results
from tests.misbehaving import small, spec

THREE = [small(2), small(3), small(4)]
NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
BROKEN_KERNEL = """import conformance
@conformance.hip_engine()
def broken(p):
    return conformance.Launch("broken.hip", "conv", grid=1, block=1, args=["x"])
"""


@pytest.fixture
def run(run_module):
    return lambda *words, **keywords: run_module("conformance", "run", "--json", "results.jsonl", *words, **keywords)


def test_a_failure_shows_its_elements_and_a_command_that_repeats_it(run, run_module):
    outcome = run(*THREE, "--engine", spec("wrong"), "--seed", 7)
    assert outcome.status == 1
    assert list(outcome.statuses.values()) == ["passed", "failed", "passed"]
    failure = outcome.cases[1]
    assert f"FAILED {small(3)}   wrong on host" in outcome.output
    assert "[0, 1, 0, 0]" in outcome.output
    assert failure["repro"] in outcome.output
    assert not any({"id", "status"} & set(record) for record in outcome.records if record not in outcome.cases)
    again = run_module(*shlex.split(failure["repro"]), "--json", "results.jsonl")
    assert again.cases[0]["findings"] == failure["findings"]


def test_results_do_not_depend_on_the_number_of_workers(run):
    ids = [small(3, k) for k in range(1, 18)]
    one, three = (run(*ids, "--engine", spec("wrong"), "-n", workers).cases for workers in (1, 3))
    assert {case["id"]: case["findings"] for case in one} == {case["id"]: case["findings"] for case in three}


@pytest.mark.parametrize("source", ['"conv.hip"', "conformance.Source('// Gr\\xf6\\xdfe\\n#include \"conv.hip\"')"])
def test_source_that_is_not_ascii_passes_in_an_ascii_locale(run, tmp_path, source):
    example = Path(__file__).parents[2] / "examples/whole_file"
    (tmp_path / "conv.hip").write_bytes("// Größe, 卷积\n".encode() + (example / "conv.hip").read_bytes())
    (tmp_path / "engine.py").write_text((example / "engine.py").read_text().replace('"conv.hip"', source))
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    outcome = run("fwd-fp32-nchw-n1c2k2-i5x5-f3x3", "--engine", "engine.py", env=ascii_only)
    assert outcome.status == 0, outcome.output


def test_every_selector_counts(run):
    assert run(*THREE, "--engine", spec("right"), "--select", "c>2", "--select", "c<4").statuses == {small(3): "passed"}


def test_fail_fast_stops_at_the_first_failure(run):
    outcome = run(*THREE, "--engine", spec("wrong"), "--fail-fast")
    assert (outcome.status, list(outcome.statuses.values())) == (1, ["passed", "failed"])


def test_an_absent_device_skips_unless_it_is_required(run):
    skipping = run(small(1), "--device", "gpu", env=NO_GPU)
    assert (skipping.status, set(skipping.statuses.values())) == (0, {"skipped"})
    assert skipping.cases[0]["reason"] in skipping.output
    assert run(small(1), "--require-device", env=NO_GPU).status == 1


def test_a_compile_error_is_shown_once(run, tmp_path):
    (tmp_path / "broken.py").write_text(BROKEN_KERNEL)
    (tmp_path / "broken.hip").write_text("__global__ void conv(float* x) {\n  x[0] = nonsense;\n}\n")
    outcome = run("vendor", "--engine", "broken.py:broken", "--device", "emulator", "-n", 2)
    assert outcome.status == 2
    assert (outcome.output.count("broken.hip:2"), outcome.output.count("error:")) == (1, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--engine", "tield"], "did you mean 'tiled'"),
        (["--device", "rocm"], "unknown device"),
        (["--allow", "tf23"], "did you mean 'tf32'"),
        (["--device", ""], "unknown device"),
        (["--json", "/dev/full"], "No space left"),
        (["--save-failures", __file__], "is a file"),
        (["--timeout", "0"], "timeout"),
        (["--json", "."], "cannot write"),
        (["--engine", spec("several"), "--variant", "rihgt"], "did you mean 'right'"),
    ],
)
def test_bad_usage_exits_2(run_module, words, message):
    outcome = run_module("conformance", "run", small(1), *words)
    assert outcome.status == 2
    assert message in outcome.output


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_leaves_no_process_and_a_readable_file(tmp_path, stop):
    pid_file, results = tmp_path / "pid", tmp_path / "results.jsonl"
    command = [sys.executable, "-m", "conformance", "run", *THREE, "--engine", spec("hangs"), "--json", results]
    environment = os.environ | {"HANGING_PID_FILE": str(pid_file)}
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, preexec_fn=heed) as run:
        while run.poll() is None and not (
            pid_file.exists() and pid_file.read_text() and small(2) in results.read_text()
        ):
            time.sleep(0.05)
        child = psutil.Process(int(pid_file.read_text()))
        run.send_signal(stop)
        assert b"Traceback" not in run.communicate(timeout=60)[1]
    _, alive = psutil.wait_procs([child], timeout=3)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    read = read_results([results])
    assert [case.id for case in read.cases] == [small(2)]
    assert "cut short" in read.gaps[0]


def test_adopting_the_suite_on_an_engine_with_bugs(run, run_module, tmp_path):
    run(*THREE, "--engine", spec("wrong"))
    (tmp_path / "results.jsonl").rename(tmp_path / "first.jsonl")
    assert run_module("conformance", "known-failures", "first.jsonl", "-o", "known.yaml").status == 0
    assert run_module("conformance", "known-failures", "first.jsonl", "-o", "known.yaml").status == 2
    excused = run(*THREE, "--engine", spec("wrong"), "--known-failures", "known.yaml", "--strict")
    assert (excused.status, excused.statuses[small(3)]) == (0, "xfailed")
    assert "matched nothing" in run(small(2), "--engine", spec("wrong"), "--known-failures", "known.yaml").output

    (tmp_path / "known.yaml").write_text("known_failures: [{when: c=3, reason: fixed since}]")
    fixed = [run(small(3), "--engine", spec("right"), "--known-failures", "known.yaml", *s) for s in ([], ["--strict"])]
    assert [(outcome.status, outcome.statuses[small(3)]) for outcome in fixed] == [(0, "xpassed"), (1, "xpassed")]


def test_lost_coverage_does_not_stay_green(run, tmp_path):
    run(*THREE, "--engine", spec("right"))
    baseline = (tmp_path / "results.jsonl").read_text()
    for name in ("right", "declines"):
        (tmp_path / f"{name}.jsonl").write_text(baseline.replace('"engine": "right"', f'"engine": "{name}"'))
    assert run(*THREE, "--engine", spec("right"), "--baseline", "right.jsonl", "--shard", "1/2").status == 0
    lost = run(*THREE[:2], "--engine", spec("declines"), "--baseline", "declines.jsonl")
    assert lost.status == 1
    assert f"{small(3)}   declines: now unsupported" in lost.output
    assert f"{small(4)}   declines: now missing" in lost.output


def test_shards_merge_and_a_missing_one_is_noticed(run, tmp_path):
    files = [tmp_path / f"{index}.jsonl" for index in (1, 2)]
    for index, file in enumerate(files, 1):
        run(*THREE, "--engine", spec("right"), "--shard", f"{index}/2")
        (tmp_path / "results.jsonl").rename(file)
    merged = read_results(files)
    assert (sorted(case.id for case in merged.cases), merged.gaps) == (THREE, [])
    assert read_results(files[:1]).gaps == ["shard 2/2 is missing"]


def test_devices_and_engines_say_why_the_rest_is_absent(run_module):
    devices = run_module("conformance", "devices", env=NO_GPU).output.splitlines()
    states = dict(line.split()[:2] for line in devices)
    assert states.pop("rocjitsu") == "absent" or shutil.which("rocjitsu")
    assert states == {"hip": "absent", "cuda": "absent", "emulator": "available"}
    engines = run_module("conformance", "engines", "--engine", "naive", "--engine", "miopen", env=NO_GPU).output
    assert "available on emulator" in engines
    assert "unavailable: it runs only on hip" in engines


@pytest.mark.parametrize(("option", "words"), [("allow", CONTRACTS), ("probe", OPTIONAL_PROBES), ("rule", RULES)])
def test_the_help_names_every_choice(option, words):
    assert all(word in options.CHECKING[option]["help"] for word in words)
