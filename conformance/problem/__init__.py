"""Plain values that say what to compute: types, layouts, geometry, post-ops and ids."""

from conformance.problem.layout import Layout
from conformance.problem.plain import PlainConv
from conformance.problem.postops import Link, PostOp
from conformance.problem.problem import FEATURES, Problem, Step
from conformance.problem.scope import Scope
from conformance.problem.shape import Shape
from conformance.problem.tensor import Tensor
from conformance.problem.types import DIRECTIONS, ElementType, Signature

__all__ = [
    "DIRECTIONS",
    "FEATURES",
    "ElementType",
    "Layout",
    "Link",
    "PlainConv",
    "PostOp",
    "Problem",
    "Scope",
    "Shape",
    "Signature",
    "Step",
    "Tensor",
]
