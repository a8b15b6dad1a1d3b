"""A seeded script of what devices send and people do, second by second. Each round brings new patients."""

import json
from collections import defaultdict
from functools import partial
from random import Random

import patches

from pulseward.core.clock import DAY, SECOND
from pulseward.ingest.source import Message

ROUND = 120
VISIT = 70
"""The second of each round at which a physician acts."""


class MixedLoad:
    def __init__(self, rounds, start, seed):
        self.start, self.seconds, self._random = start, rounds * ROUND, Random(seed)
        self.messages, self.actions, self.patients = defaultdict(list), defaultdict(list), []
        """By second. An action comes before that second's messages, and is given a function that asks the API."""
        self._bed("long-stay", range(self.seconds), {"hr": 165}, range(30, self.seconds, 200))
        for number in range(rounds):
            for part in (self._ward, self._patch, self._upload, self._loan, self._home):
                part(number, number * ROUND)

    def ts(self, second):
        return self.start + second * SECOND

    def _ward(self, number, first):
        seconds, visit = range(first, first + ROUND), first + VISIT
        answered, muted, paused, limited, mistaken = (
            f"{name}-{number}" for name in ("answered", "muted", "paused", "limited", "mistaken")
        )
        early, late = first + self._random.randint(15, 30), visit + self._random.randint(5, 15)
        self._bed(answered, seconds, {"hr": 170}, [early])
        self._bed(muted, seconds, {"hr": 30}, [early + 3, late])
        self._bed(paused, seconds, {"spo2": 75}, [late])
        # A pulse that is a danger only under the limits that the physician sets.
        self._bed(limited, seconds, {"hr": 112}, [early, late])
        self._bed(mistaken, seconds, {"hr": 180}, [early])
        period = {"from": self.ts(early - 2), "to": self.ts(early + 32), "reason": "another patient's"}
        self.actions[visit] += [
            partial(_answer, answered, "tachycardia", "ack", None),
            partial(_answer, muted, "bradycardia", "mute", {"minutes": 60}),
            _request("POST", f"patients/{paused}/mute", {"minutes": 60}),
            _request("PATCH", f"patients/{limited}/limits", {"hr.above.medium": 95, "hr.above.high": 105}),
            _request("POST", f"patients/{mistaken}/retractions", period),
        ]

    def _bed(self, patient, seconds, ill, onsets):
        self.patients.append(patient)
        for second in seconds:
            is_ill = any(0 <= second - onset < 30 for onset in onsets)
            self._send(second, f"patients/{patient}/vitals", self._reading(second) | (ill if is_ill else {}))

    def _patch(self, number, first):
        """Ten seconds of its ECG come behind newer ones."""
        self.patients.append(patient := f"patch-{number}")
        spell = ("vf", "vt", "asystole")[number % 3], self._random.randint(55, 75), 20
        for second, segment in enumerate(patches.ecg(self.ts(first), ROUND, spell, seed=number + 1)):
            sent = first + (45 if 25 <= second < 35 else second)
            self.messages[sent].append(Message(f"patients/{patient}/ecg", patches.payload(segment)))

    def _upload(self, number, first):
        """The link is down throughout an episode, which comes later as one array."""
        self.patients.append(patient := f"roaming-{number}")
        topic, away = f"patients/{patient}/vitals", range(first + 20, first + 60)
        for second in (each for each in range(first, first + ROUND) if each not in away):
            self._send(second, topic, self._reading(second))
        missed = [self._reading(second) | ({"hr": 175} if second in away[5:-5] else {}) for second in away]
        self._send(first + self._random.randint(80, 100), topic, missed)

    def _loan(self, number, first):
        device, giver, taker = (f"{name}-{number}" for name in ("oximeter", "giver", "taker"))
        self.patients += [giver, taker]
        loans, visit = f"devices/{device}/loans", first + VISIT
        self.actions[first] += [
            _request("POST", "devices", {"name": device}),
            *(_request("POST", "patients", {"id": patient}) for patient in (giver, taker)),
        ]
        self.actions[first + 1].append(_request("POST", loans, {"patient": giver, "from": self.ts(first)}))
        self.actions[visit] += [
            partial(_take_back, giver, loans, self.ts(visit)),
            _request("POST", loans, {"patient": taker, "from": self.ts(visit)}),
        ]
        for second in range(first + 1, first + ROUND):
            low = {"spo2": 78} if visit + 10 <= second < visit + 40 else {}
            self._send(second, f"devices/{device}/vitals", self._reading(second) | low)

    def _home(self, number, first):
        """A fortnight's weights, of which the last rise and one is somebody else's."""
        self.patients.append(patient := f"home-{number}")
        weights = [
            {"ts": self.ts(first) - ago * DAY, "weight": 95 if ago == 8 else round(80 + max(0, 4 - ago) * 0.9, 1)}
            for ago in range(14, -1, -1)
        ]
        enrolment = {"id": patient, "profile": "home", "dry_weight": 80.0}
        self.actions[first].append(_request("POST", "patients", enrolment))
        self._send(first + self._random.randint(5, 50), f"patients/{patient}/vitals", weights)
        period = dict.fromkeys(("from", "to"), self.ts(first) - 8 * DAY) | {"reason": "a visitor's"}
        self.actions[first + VISIT] += [
            _request("POST", f"patients/{patient}/reviews", {"note": "phoned"}),
            _request("POST", f"patients/{patient}/retractions", period),
        ]

    def _reading(self, second):
        reading = {"ts": self.ts(second), "hr": round(self._random.gauss(72, 3), 1)}
        return reading | ({"spo2": round(self._random.gauss(97, 0.6), 1)} if self._random.random() < 0.8 else {})

    def _send(self, second, topic, payload):
        self.messages[second].append(Message(topic, json.dumps(payload).encode()))


def _request(method, path, body):
    return lambda ask: ask(method, path, body)


def _answer(patient, kind, how, body, ask):
    (alert,) = ask("GET", f"alerts?patient={patient}&kind={kind}")["items"]
    ask("POST", f"alerts/{alert['id']}/{how}", body)


def _take_back(patient, loans, ts, ask):
    (loan,) = ask("GET", f"patients/{patient}/devices")["items"]
    ask("POST", f"{loans}/{loan['id']}/end", {"to": ts})
