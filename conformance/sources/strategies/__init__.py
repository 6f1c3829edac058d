"""Random problems within a scope. One generator serves both Hypothesis and the fuzzer."""

from conformance.sources.strategies.choices import Choices
from conformance.sources.strategies.space import DEFAULT_WORK, Space, narrow
from conformance.sources.strategies.traits import TRAITS, traits_of

__all__ = ["DEFAULT_WORK", "TRAITS", "Choices", "Space", "narrow", "traits_of"]
