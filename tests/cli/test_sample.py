import re

import pytest

from conformance.cli import main
from conformance.engines.registry import stable_id
from tests.misbehaving import spec

TINY = ["--dims", "1,3,6,6", "--filter", "2,3,3", "--direction", "fwd", "--dtype", "fp32", "--layout", "nchw"]


@pytest.fixture
def sample(capsys):
    def run(*words):
        try:
            status = main(["sample", *words])
        except SystemExit as exit:
            status = exit.code
        return status, "".join(capsys.readouterr())

    return run


def test_the_defaults_run_each_type_and_layout(sample):
    status, output = sample("-vc")
    assert (status, output.count("CPU reference validation: passed")) == (0, 6)
    assert "wgrad-bf16-nhwc-n16c16k16-i16x16-f3x3-p1x1" in output
    values = [float(word) for line in re.findall("First 10 dw values: (.*)", output) for word in line.split()]
    assert len(values) == 60
    assert all(800 < value < 1100 for value in values)  # 3,600 to 4,096 products whose mean is a quarter


def test_only_vc_gives_a_verdict(sample):
    assert sample(*TINY, "--engine-name", spec("wrong"))[0] == 0
    status, output = sample(*TINY, "--engine-name", spec("wrong"), "--verify-cpu")
    assert status == 1
    assert "validation: failed" in output
    assert "1 of 72 elements of y" in output


def test_a_crash_fails(sample):
    status, output = sample(*TINY, "--engine-name", spec("crashes"))
    assert status == 1
    assert "SIGSEGV" in output


def test_no_gpu_and_no_applicable_engine_are_skips(sample, monkeypatch):
    status, output = sample(*TINY, "--engine-id", str(stable_id("mma")))
    assert status == 0
    assert "SKIPPED: No applicable engine. mma:" in output
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    status, output = sample("--device", "gpu")
    assert (status, output.splitlines()[0]) == (0, "SKIPPED: No GPU devices available.")


@pytest.mark.parametrize(
    "words",
    [
        "--dims 1,2,3",
        "--filter 4,3,x",
        "--stride 0,1",
        "--padding=-1,0",
        "--dilation 9,9",
        "--engine-id 1.5",
        "--engine-id 7",
        "--engine-name nope",
        "--engine-name naive --engine-id 7",
        "--dtype int8",
    ],
)
def test_bad_usage_names_the_option(sample, words):
    status, output = sample(*words.split())
    assert status == 2
    assert re.match("[a-z-]+", words)[0] in output.splitlines()[-1]
