"""Whatever yields problems: matrices, other tools' formats, and Hypothesis strategies."""

from conformance.sources.listing import Listing
from conformance.sources.loader import bundled_matrices, load
from conformance.sources.matrix.reader import is_matrix
from conformance.sources.matrix.writer import matrix_text

__all__ = ["Listing", "bundled_matrices", "is_matrix", "load", "matrix_text"]
