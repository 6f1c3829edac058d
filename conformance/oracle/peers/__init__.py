"""Judges by another suite's data and tolerance, to show what that check would have said."""

from conformance.oracle.peers.verdict import examine_by_rule

__all__ = ["examine_by_rule"]
