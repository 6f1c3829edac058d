"""Engines: the things under test."""

from conformance.engines.decorators import array_engine, device_engine, hip_engine
from conformance.engines.engine import Engine
from conformance.engines.launch import Buffer, Launch, Plan, Source, Zero

__all__ = ["Buffer", "Engine", "Launch", "Plan", "Source", "Zero", "array_engine", "device_engine", "hip_engine"]
