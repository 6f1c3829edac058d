"""Where the bundled kernels and matrices are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent

KERNELS = _ROOT / "kernels"
MATRICES = _ROOT / "matrices"
