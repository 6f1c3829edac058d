"""What a user's HIP kernel gets from `run` with no option but its engine: right ones pass, and wrong ones do not."""

import os

import pytest

ENGINE = """import conformance
@conformance.hip_engine(signature=["fp32", "fp16"], contracts={contracts})
def conv(p):
    element = "__half" if p.output.type.name == "fp16" else "float"
    return conformance.Launch("conv.hip", f"conv<{{element}}>", grid=1, block=4, args=[*"xwy"], options={options})
"""
PROBLEM = "fwd-{}-nchw-n1c8k1-i1x4-f1x1"
PASSED, FAILED = (0, "passed"), (1, "failed")
SOURCE = """#include <hip/hip_fp16.h>
{head}
template <class T> __global__ void conv(const T* x, const T* w, T* y) {{
    float sum = 0;
    for (int c = 0; c < 8; ++c) {{
        const float a = x[c * 4 + threadIdx.x], b = w[c];
        sum = {step};
    }}
    y[threadIdx.x] = T({result});
}}
"""


@pytest.fixture
def run(run_module, tmp_path):
    def run(signature="fp16", head="", step="sum + a * b", result="sum", contracts=(), options=(), **environment):
        (tmp_path / "conv.py").write_text(ENGINE.format(contracts=list(contracts), options=list(options)))
        (tmp_path / "conv.hip").write_text(SOURCE.format(head=head, step=step, result=result))
        words = [PROBLEM.format(signature), "--engine=conv.py:conv", "--device=emulator", "--json=results.jsonl"]
        return run_module("conformance", "run", *words, env=os.environ | environment)

    return run


def verdict(finished):
    return finished.status, *finished.statuses.values()


@pytest.mark.parametrize(
    ("contract", "fault"),
    [
        ("saturate-output", {"result": "sum > 65504 ? 65504 : sum < -65504 ? -65504 : sum"}),
        ("spread-nonfinite", {"step": "sum + a * b + 0 * float(x[c * 4])"}),
        ("flush-subnormals", {"step": "sum + (fabsf(a) < 0x1p-14f ? 0 : a) * b"}),
    ],
)
def test_a_fault_in_special_values_names_the_contract_that_allows_it(run, contract, fault):
    finished = run(**fault)
    assert (verdict(finished), contract in finished.output) == (FAILED, True)
    assert verdict(run(**fault, contracts=[contract])) == PASSED


def test_a_swallowed_nan_fails(run):
    assert verdict(run(result="sum == sum ? sum : 0")) == FAILED


def test_narrow_partials_admit_no_16_bits_where_all_is_fp32(run):
    step = "float(__hip_bfloat16(sum + a * b))"
    assert verdict(run("fp32", "#include <hip/hip_bf16.h>", step, contracts=["narrow-partials"])) == FAILED


@pytest.mark.parametrize("way", [{"head": "#include <gain.h>"}, {"options": ["--include=gain.h"]}], ids=str)
def test_an_edit_to_a_header_on_cpath_is_seen(run, tmp_path, way):
    (folder := tmp_path / "far").mkdir()
    verdicts = []
    for gain in (1, 2):
        (folder / "gain.h").write_text(f"#define GAIN {gain}")
        verdicts.append(verdict(run(result="sum * GAIN", CPATH=str(folder), **way)))
    assert verdicts == [PASSED, FAILED]


def test_the_emulator_takes_the_branch_that_hiprtc_takes(run):
    head = "#if HIP_VERSION_MAJOR >= 6\n#define GAIN 2\n#else\n#define GAIN 1\n#endif"
    assert verdict(run(head=head, result="sum * GAIN")) == FAILED


def test_a_compile_error_is_no_skip(run):
    finished = run(result="__my_own_helper(sum)")
    assert (finished.status, "conv.hip:9" in finished.output) == (2, True)


def test_a_cache_that_is_cut_short_is_built_again(run, tmp_path):
    cache = tmp_path / "cache"
    assert verdict(run(CONFORMANCE_CACHE=str(cache))) == PASSED
    for library in cache.rglob("*.so"):
        os.truncate(library, 5000)
    assert verdict(run(CONFORMANCE_CACHE=str(cache))) == PASSED
