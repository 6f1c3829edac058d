"""Probes, the float64 reference, bounds and comparison. docs/numerics.md explains them."""

from conformance.oracle.float64 import reference
from conformance.oracle.oracle import Oracle
from conformance.oracle.protocol import CONTRACTS, OPTIONAL_PROBES, RULES, Subject, Terms, Verdict

__all__ = ["CONTRACTS", "OPTIONAL_PROBES", "RULES", "Oracle", "Subject", "Terms", "Verdict", "reference"]
