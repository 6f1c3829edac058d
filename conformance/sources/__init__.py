"""Whatever yields problems: matrices, other tools' formats, and Hypothesis strategies."""

from conformance.sources.export import VENDORS, vendor_line, vendor_lines
from conformance.sources.formats.pasted import join_pasted
from conformance.sources.formats.torch_module import problems_of_module
from conformance.sources.listing import Listing
from conformance.sources.loader import bundled_matrices, load
from conformance.sources.matrix.reader import is_matrix
from conformance.sources.matrix.writer import matrix_lines, matrix_text

__all__ = [
    "VENDORS",
    "Listing",
    "bundled_matrices",
    "is_matrix",
    "join_pasted",
    "load",
    "matrix_lines",
    "matrix_text",
    "problems_of_module",
    "vendor_line",
    "vendor_lines",
]
