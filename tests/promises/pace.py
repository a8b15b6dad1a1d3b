"""When a device measures."""

from itertools import accumulate
from typing import NamedTuple

from promises.story import DAY, HOUR, MINUTE

SPACINGS = (1, 1, 2, 5, 10, 15, 30, MINUTE, 3 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, DAY)


class Pace(NamedTuple):
    spacing: int
    burst: int = 0
    """Readings in a burst, or 0 for a device that has none."""
    pause: int = 0
    dropouts: bool = False

    @classmethod
    def any(cls, random):
        if random.random() < 0.2:
            return cls.in_bursts(random)
        return cls(random.choice(SPACINGS), dropouts=random.random() < 0.3)

    @classmethod
    def in_bursts(cls, random):
        return cls(random.choice((1, 2, 5)), random.randint(3, 10), random.choice((3, 5, 10)) * MINUTE)

    @property
    def steady(self):
        return not self.burst and not self.dropouts

    @property
    def longest_usual_pause(self):
        return self.pause or self.spacing

    def times(self, random, readings, zero=0):
        """Of so many readings, with the one numbered `zero` at 0."""
        times = [0, *accumulate(self._wait(random, number) for number in range(1, readings))]
        return [time - times[zero] for time in times]

    def _wait(self, random, number):
        if self.burst and number % self.burst == 0:
            return self.pause
        if self.dropouts and random.random() < 0.08:
            return self.spacing + random.choice((30, 2 * MINUTE, 20 * MINUTE, 2 * HOUR))
        return self.spacing if self.spacing < 10 else round(self.spacing * random.uniform(0.95, 1.05))
