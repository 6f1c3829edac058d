import subprocess
import sys

import pytest

import conformance
from conformance.engines.registry import engines_for, find_engine, stable_id

HEADER = "import conformance\n"
ENGINE = "@conformance.array_engine()\ndef {}(p, x, w): ...\n"


def test_the_registry_by_direction_and_signature():
    assert {"naive", "tiled", "mma"} <= {engine.name for engine in engines_for("wgrad", "bf16/fp32")}
    with pytest.raises(conformance.InputError, match=r"no engine is registered for fwd .* int8/int8/int8/fp32"):
        engines_for("fwd", "int8/int8/int8/fp32")


def test_ids_are_stable():
    assert [stable_id(name) for name in ("naive", "tiled")] == [805341871, 1340276926]


def test_a_file_with_one_engine_needs_no_name(tmp_path):
    (tmp_path / "my engine.py").write_text(HEADER + ENGINE.format("only"))
    assert find_engine(str(tmp_path / "my engine.py")).name == "only"


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (HEADER + ENGINE.format("first") + ENGINE.format("second"), "frist", "did you mean 'first'"),
        ("def plain(p): ...", "plain", "is no engine; decorate it"),
        ("\nimport no_such_module", "e", r"mine.py:2: ModuleNotFoundError"),
        ("def (", "e", r"mine.py:1: SyntaxError"),
        ("raise SystemExit(0)", "e", r"mine.py:1: SystemExit"),
        (HEADER + "conformance.hip_engine(signature='fp17')", "e", r"mine.py:2: unknown type 'fp17'"),
        (HEADER + "conformance.hip_engine(layouts='nchw')", "e", "did you mean 'layout'"),
    ],
)
def test_an_engine_that_does_not_load_names_the_place(tmp_path, text, name, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(conformance.EngineError, match=message):
        find_engine(f"{tmp_path}/mine.py:{name}")


def test_packages_register_through_an_entry_point(tmp_path):
    (tmp_path / "vendor_kernels.py").write_text(HEADER + ENGINE.format("conv"))
    metadata = tmp_path / "vendor_kernels-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: vendor-kernels\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[conformance.engines]\nvendor = vendor_kernels:conv\n")
    code = f"import sys; sys.path.append({str(tmp_path)!r}); from conformance.cli import main; main(sys.argv[1:])"
    shown = subprocess.check_output([sys.executable, "-c", code, "engines", "--engine", "vendor"], text=True)
    assert f"vendor   id {stable_id('vendor')}   available on host" in shown
