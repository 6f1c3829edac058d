"""Runs in which nothing failed, and which still did not check what their user thinks."""

import pytest

from conformance.cli import main
from conformance.report.ledger import Gates, Ledger, Outputs
from conformance.runner import Result, Settings
from tests.misbehaving import small


def case(engine="mine", device="hip", status="passed"):
    return Result(id=small(2), engine=engine, device=device, architecture="gfx942", status=status)


def summarize(cases, baseline=(), json=None, **settings):
    ledger = Ledger(Settings(**settings), Gates(baseline=baseline), Outputs(json=json))
    ledger.add(cases)
    return ledger.close()


@pytest.mark.parametrize(("device", "failed"), [("auto", True), ("emulator", False)])
def test_the_emulator_upholds_a_gpus_baseline_only_if_asked_for(tmp_path, device, failed):
    summarize([case()], json=tmp_path / "gpu.jsonl")
    assert summarize([case(device="emulator")], (tmp_path / "gpu.jsonl",), device=device).failed == failed


def test_a_baseline_with_no_pass_is_pointed_out(tmp_path):
    summarize([case(status="skipped")], json=tmp_path / "none.jsonl")
    assert "no case passed in the baseline, so it guards nothing" in summarize([], (tmp_path / "none.jsonl",)).lines


@pytest.mark.parametrize(
    ("status", "required", "failed"), [("skipped", True, True), ("skipped", False, False), ("unsupported", True, False)]
)
def test_one_engine_does_not_hide_another_that_never_ran(status, required, failed):
    summary = summarize([case(), case("miopen", status=status)], require_device=required)
    assert summary.failed == failed
    assert "no case was checked for miopen" in summary.lines


def test_a_report_says_why_a_gate_failed_the_run(tmp_path):
    earlier, now, page = tmp_path / "earlier.jsonl", tmp_path / "now.jsonl", tmp_path / "now.md"
    summarize([case(), case("other")], json=earlier)
    assert summarize([case()], (earlier,), json=now).failed
    assert main(["report", str(now), "--markdown", str(page)]) == 0
    assert "1 case passed in the baseline and not here" in page.read_text()
    assert not summarize([case()], (now,)).failed, "such a run still serves as a baseline"
