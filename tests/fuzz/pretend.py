"""Stands in for the workers, so that a search over an engine whose faults are plain rules takes no process."""

from random import Random

from conformance.findings import Finding
from conformance.fuzz.campaign import Budget, Campaign
from conformance.fuzz.workers import Outcome
from conformance.problem import Scope
from conformance.runner.result import Result
from conformance.runner.runner import DAMAGING
from conformance.sources.strategies import Space

SCOPE = Scope.of(["fwd", "dgrad", "wgrad"], ["fp32", "fp16", "bf16"], ["nchw", "nhwc"], rank=2)


class PretendWorkers:
    """`fault(p, past)` gives a kind of finding, True for a wrong value, or nothing."""

    def __init__(self, fault, share_of_data=1):
        self.fault = fault
        self.share_of_data = share_of_data  # on which the fault shows
        self.deadline = None
        self._past = []

    def run(self, trial):
        if trial.fresh:
            self._past = []
        results = []
        for count, p in enumerate(trial.problems, 1):
            results.append(result := Result(id=p.id, engine="pretend", device="host", status="passed"))
            if Random(f"{p} {trial.seed_change}").random() < self.share_of_data and (kind := self.fault(p, self._past)):
                results[-1] = result.failing(Finding(kind if isinstance(kind, str) else "wrong-value", "planted"))
                outcome = Outcome(tuple(results), trial.problems[:count], tuple(self._past[-256:]))
                self._past = [] if kind in DAMAGING else self._past
                return outcome
            self._past.append(p)
        return Outcome(tuple(results), trial.problems)

    def run_each(self, trials, ahead=1):
        yield from map(self.run, trials)


def search(fault, examples=300, seed=0, share_of_data=1):
    workers = PretendWorkers(fault, share_of_data)
    campaign = Campaign(workers, Space(SCOPE), seed)
    outcomes = list(campaign.run(Budget(examples=examples)))
    return campaign, outcomes
