"""The demo's patients at home: five weeks of a morning reading each, which end in something for the worklist."""

from typing import NamedTuple

import msgspec
import numpy as np

from pulseward.core.clock import DAY, HOUR, MINUTE, iso
from pulseward.simulator.delivery import Message
from pulseward.simulator.patient import Patient

_DAYS = 35
_FIRST_NUMBER = 9000
_NOISE = {"weight": 0.12, "hr": 1.5, "sbp": 3.0, "dbp": 2.0}
_AF_DAYS = {20: 0.0, 13: 0.0, 4: 0.5, 2: 0.7}
"""How many days ago a chest strap was worn, and the share of that session which was fibrillation."""
_SESSION = 12 * MINUTE


class Course(NamedTuple):
    """A vital moves by `change` over the last `days`."""

    vital: str = "weight"
    change: float = 0
    days: int = 1
    silent_days: int = 0
    away_days: int = 0
    symptom: str | None = None
    known_af: bool = False


# Only the first, the fibrillation and the silence raise an alert, so that the inbox stays the ward's.
_COURSES = (
    Course("weight", 2.9, days=9, symptom="breathless"),
    Course("weight", 1.8, days=12),
    Course("hr", 18, days=7),
    Course("sbp", 40, days=10),
    Course(known_af=True),
    Course(silent_days=4),
    Course(silent_days=5, away_days=6),
    Course(),
)


class HomePatient(NamedTuple):
    number: int
    course: Course
    start: int
    seed: int

    @property
    def id(self) -> str:
        return f"home-{self.number:02}"

    @property
    def usual(self) -> dict[str, float]:
        baseline = Patient.draw(self.seed, _FIRST_NUMBER + self.number).baseline
        return baseline | {
            "weight": round(baseline["weight"] * 2) / 2,
            "sbp": float(np.clip(baseline["sbp"], 125, 130)),
        }

    def details(self) -> dict[str, object]:
        """As `POST /patients` takes them. The phone numbers are from a range that is kept for fiction."""
        return {
            "id": self.id,
            "name": f"Home patient {self.number}",
            "phone": f"+1 202 555 01{self.number:02}",
            "profile": "home",
            "dry_weight": self.usual["weight"],
            "expect": {"weight": "1d"},
            "known_af": self.course.known_af,
            "away_until": iso(self.start + self.course.away_days * DAY) if self.course.away_days else None,
        }

    def history(self) -> Message:
        rng, course, usual = np.random.default_rng([self.seed, self.number]), self.course, self.usual
        readings: list[dict[str, object]] = []
        for ago in range(_DAYS, course.silent_days - 1, -1):
            values = {name: usual[name] + spread * np.clip(rng.normal(), -2, 2) for name, spread in _NOISE.items()}
            values[course.vital] += course.change * max(1 - ago / course.days, 0)
            ts = self.start - ago * DAY - 5 * MINUTE
            if ago in _AF_DAYS and course.known_af:
                readings.append(_strap_session(rng, ts - HOUR, _AF_DAYS[ago]))
            # Everyone forgets now and then.
            if ago <= course.silent_days + 2 or rng.random() > 0.12:
                readings.append({"ts": ts} | {k: round(float(v), int(k == "weight")) for k, v in values.items()})
        if course.symptom:
            readings.append({"ts": self.start - 4 * MINUTE, "event": course.symptom})
        return Message(self.start, f"patients/{self.id}/vitals", msgspec.json.encode(readings))


def home_patients(start: int, seed: int = 0) -> list[HomePatient]:
    return [HomePatient(number, course, start, seed) for number, course in enumerate(_COURSES, start=1)]


def _strap_session(rng: np.random.Generator, end: int, af_share: float) -> dict[str, object]:
    """Fibrillation comes first, so that it is seen to end."""
    irregular = rng.uniform(450, 1100, round(af_share * _SESSION / 775))
    regular = rng.normal(830, 12, round((1 - af_share) * _SESSION / 830))
    return {"ts": end, "rr": np.concatenate([irregular, regular]).round().tolist()}
