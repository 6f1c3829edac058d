"""The child's side: it holds the device, and answers one request at a time."""

import ctypes
import os
import resource
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from conformance import devices
from conformance.devices.protocol import DeviceInfo
from conformance.engines.registry import describe_exception
from conformance.errors import DeviceError, InputError, KernelFault, Skipped
from conformance.problem import Problem
from conformance.runner.benches import bench_for
from conformance.runner.clock import Dial
from conformance.runner.evaluator import Evaluator
from conformance.runner.parcel import Parcel
from conformance.runner.result import Result

_PR_SET_PDEATHSIG = 1


def describe_device(evaluator: Evaluator) -> DeviceInfo:
    return bench_for(evaluator.settings.wanted_device, evaluator.settings.arch).device.info


def count_gpus(evaluator: Evaluator) -> int:
    return devices.gpu_count(evaluator.settings.wanted_device)


def readiness(evaluator: Evaluator, parcel: Parcel) -> tuple[DeviceInfo, str | None]:
    return evaluator.readiness(parcel.open())


def list_cases(evaluator: Evaluator, parcel: Parcel, p: Problem) -> list[Result]:
    return evaluator.cases(parcel.open(), p)


def check_case(evaluator: Evaluator, parcel: Parcel, p: Problem, case: Result) -> Result:
    return evaluator.check(parcel.open(), p, case)


def sample_case(evaluator: Evaluator, parcel: Parcel, p: Problem, case: Result, verify: bool) -> Any:
    return evaluator.sample(parcel.open(), p, case, verify)


REQUESTS: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (describe_device, count_gpus, readiness, list_cases, check_case, sample_case)
}


def main(pipe: int, dial: int) -> None:
    """Sends each request's answer, or its exception, down the pipe. The dial shows when the engine runs."""
    for descriptor in (pipe, dial):
        os.set_inheritable(descriptor, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # a parent that is killed outright cannot end us itself
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    parent = Connection(pipe)
    try:
        while True:
            request, settings, arguments = parent.recv()
            answer = _answer(REQUESTS[request], Evaluator(settings, Dial(dial).show), arguments)
            sys.stdout.flush()
            parent.send(answer)
    except (EOFError, ConnectionError):
        return


def _answer(request: Callable[..., Any], evaluator: Evaluator, arguments: tuple[Any, ...]) -> Any:
    try:
        return request(evaluator, *arguments)
    except (InputError, DeviceError, Skipped, KernelFault) as error:
        return error
    except Exception as error:
        # An engine that has corrupted the heap makes any code raise, so this ends the process and not the run.
        print("the suite's own code broke, as it does when an engine has damaged memory", file=sys.stderr)
        print(describe_exception(error), file=sys.stderr, flush=True)
        os._exit(os.EX_SOFTWARE)
