import pytest

from conformance.cli import main
from tests.misbehaving import small

FILES = {
    "mine.yaml": "problems: [{n: 1, c: 2, k: 2, size: 6x6, filter: 3}]",
    "graph.json": '{"nodes": []}',
    "shapes": small(2),
    "engine.py": "import conformance",
    "old.jsonl": '{"record": "environment", "format": 1}\n{"record": "summary"}\n',
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    "line",
    [
        "run --json mine.yaml",
        "run --json graph.json",
        "run shapes --junit ./shapes",
        "run --baseline old.jsonl --json old.jsonl",
        "run --json new --markdown new",
        "fuzz --json engine.py",
        "list smoke --json mine.yaml",
        "audit --json mine.yaml",
        "report --html old.jsonl newer.jsonl",
        f"repro {small(2)} --engine engine.py:conv -o engine.py",
    ],
)
def test_no_slip_overwrites_a_file(tmp_path, capsys, line):
    assert main(line.split()) == 2
    assert "would overwrite" in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == FILES


def test_nor_under_pytest(run_module, tmp_path):
    assert run_module("pytest", "--conv-json", "mine.yaml").status == 2
    assert (tmp_path / "mine.yaml").read_text() == FILES["mine.yaml"]


def test_our_own_output_is_replaced_under_any_name():
    assert [main(["list", "mine.yaml", "--json", "out.json"]) for _ in range(2)] == [0, 0]
