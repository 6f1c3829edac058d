"""A kernel from kernels/faults with one name switched on, as an engine."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance.audit.launches import Planner
from conformance.devices.protocol import DeviceInfo
from conformance.engines import Plan, hip_engine
from conformance.engines.engine import Engine
from conformance.problem import Problem

_BY_NAME = Path(__file__).with_name("by_name.py")


def engine_of(name: str, planner: Planner, fault: str, **declaration: Any) -> Engine:
    """`--engine` finds it, provided that it belongs to a specimen of `by_name`."""

    def plan(p: Problem, device: DeviceInfo) -> Plan:
        return planner(p, fault, device)

    return replace(hip_engine(plan, name=name, **declaration), spec=f"{_BY_NAME}:{name}")
