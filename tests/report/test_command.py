import shutil
import subprocess
from pathlib import Path

import pytest

from conformance.cli import main
from tests.report.samples import case, every_status, save


def test_writes_every_report(tmp_path, capsys):
    outputs = {f"--{name}": tmp_path / "new" / name for name in ("html", "junit", "markdown")}
    words = [str(word) for pair in outputs.items() for word in pair]
    assert main(["report", save(tmp_path / "run.jsonl", every_status()), *words]) == 0
    assert "1 passed, 3 failed" in capsys.readouterr().out
    assert all("lost-tail" in path.read_text() or "last channel" in path.read_text() for path in outputs.values())


def test_a_missing_shard_fails_the_command_and_is_in_the_report(tmp_path, capsys):
    results, summary = save(tmp_path / "run.jsonl", [case()], shard=(1, 2)), tmp_path / "summary.md"
    assert main(["report", results, "--markdown", str(summary)]) == 1
    assert "shard 2/2 is missing" in capsys.readouterr().err
    assert "shard 2/2 is missing" in summary.read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "name a report"), (["--html", "run.jsonl"], "would overwrite"), (["--html", "."], "cannot write")],
)
def test_bad_usage_loses_nothing(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    results = Path(save(Path("run.jsonl"), [case()]))
    before = results.read_text()
    assert main(["report", "run.jsonl", *words]) == 2
    assert message in capsys.readouterr().err
    assert results.read_text() == before


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on the PATH")
@pytest.mark.parametrize("name", ["gpu.yml", "no-gpu.yml"])
def test_example_workflow_passes_actionlint(name):
    workflow = Path(__file__).parents[2] / "examples" / "workflows" / name
    linted = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout
