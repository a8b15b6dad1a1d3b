"""A property is a kind of story and the checks that its runs must pass.

A check yields `(kept, complaint)` for each demand that it can make of a run. Where the promises allow either outcome it
yields nothing, and that run does not count towards its share.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from promises.stage import play
from promises.story import Site


@dataclass
class Verdict:
    applied: Counter = field(default_factory=Counter)
    """For each check, the number of runs of which it demanded something."""
    broken: dict = field(default_factory=lambda: defaultdict(list))
    """For each check that failed, the seed, complaint and run of each failure."""

    def __str__(self):
        reports = []
        for check, failures in self.broken.items():
            seed, complaint, run = min(failures, key=lambda failure: len(failure[2].story.readings))
            seeds = ", ".join(str(seed) for seed, *_ in failures[:8])
            heading = f"{check} fails for {len(failures)} of {self.applied[check]} (seeds {seeds})"
            reports.append(f"{heading}\nseed {seed}: {complaint}\n{run}")
        return "\n\n".join(reports)


class Property(NamedTuple):
    write: Callable
    """Makes a story from a `Random`."""
    checks: tuple[Callable, ...]
    escalates: bool = False
    """Only for stories that end while the looks are still a minute apart."""

    @property
    def name(self):
        return self.write.__name__

    def story(self, seed):
        return replace(self.write(Random(f"{self.name} {seed}")), site=Site.of(seed))

    def verify(self, seeds):
        verdict = Verdict()
        for seed, run in zip(seeds, play([self.story(seed) for seed in seeds], escalates=self.escalates), strict=True):
            for check in self.checks:
                demands = list(check(run))
                verdict.applied[check.__name__] += bool(demands)
                if complaints := [complaint for kept, complaint in demands if not kept]:
                    verdict.broken[check.__name__].append((seed, complaints[0], run))
        return verdict
