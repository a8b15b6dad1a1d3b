"""Gives each reading of a lent device to the patient who had the device at that reading's time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pulseward.core import clock
from pulseward.core.columns import Flags, Floats, Ints
from pulseward.core.errors import Refusal, Refused, quoted
from pulseward.core.loans import Loan
from pulseward.core.readings import Readings
from pulseward.core.rhythm import Segment
from pulseward.core.vitals import COLUMN
from pulseward.ingest.decoding import Decoded, device_number
from pulseward.ingest.senders import Sender

_NOBODY = -1


def to_borrowers(decoded: Decoded, loans: Mapping[str, Sequence[Loan]], now: int) -> Decoded:
    """`loans` has an entry for each device that exists. The contacts of `decoded` are filled in."""
    lending = _Lending(decoded, loans, now)
    readings = lending.readings(decoded.readings)
    segments = [part for segment in decoded.segments for part in lending.parts(segment)]
    for name, contact in decoded.contacts.items():
        contact.patient = next((loan.patient for loan in loans.get(name, ()) if loan.holds(now)), None)
    return replace(decoded, readings=readings, segments=segments, refusals=decoded.refusals + lending.refusals)


class _Lending:
    def __init__(self, decoded: Decoded, loans: Mapping[str, Sequence[Loan]], now: int) -> None:
        self._contacts, self._loans, self._now = decoded.contacts, loans, now
        self.refusals: list[Refusal] = []

    def readings(self, readings: Readings) -> Readings:
        who, devices, names = np.full(len(readings), _NOBODY), readings.device.copy(), dict(readings.device_names)
        positions: dict[str, int] = {}
        by_sender = np.split(np.argsort(readings.who, kind="stable"), np.bincount(readings.who).cumsum())
        for key, rows in zip(readings.patients, by_sender, strict=False):
            if (sender := Sender.of(key)) is None:
                who[rows] = positions.setdefault(key, len(positions))
                continue
            self._note_battery(sender, readings.ts[rows], readings.values[rows, COLUMN["battery"]])
            # The rules must tell one patient's two devices apart.
            names[number := device_number(sender.device)] = sender.device
            devices[rows[devices[rows] == 0]] = number
            for patient, theirs in self._shares(sender, "vitals", readings.ts[rows]):
                who[rows[theirs]] = positions.setdefault(patient, len(positions))
        lent = replace(readings, patients=list(positions), who=who, devices=devices, device_names=names)
        return lent.take(who != _NOBODY)

    def parts(self, segment: Segment) -> Iterator[Segment]:
        """A stream is cut where the device changed hands. A handheld recording is one person's, so it stays whole."""
        if (sender := Sender.of(segment.patient)) is None:
            yield segment
            return
        step = 0 if segment.spot else 1000 / segment.hz
        times = segment.ts + (step * np.arange(len(segment.samples))).astype(np.int64)
        for patient, theirs in self._shares(sender, "ecg", times):
            yield segment._replace(patient=patient, ts=int(times[theirs][0]), samples=segment.samples[theirs])

    def _shares(self, sender: Sender, subject: str, times: Ints) -> Iterator[tuple[str, Flags]]:
        """Each loan's patient, with which of the times are theirs. The others are refused."""
        if sender.device not in self._loans:
            self._refuse(sender, subject, times, "unknown_device", "there is no such device; an admin can add it")
            return
        contact, left = self._contacts[sender.device], np.ones(len(times), bool)
        first, last = int(times.min()), int(times.max())
        for loan in (each for each in self._loans[sender.device] if each.since <= last and first < each.end):
            if not (theirs := (loan.since <= times) & (times < loan.end)).any():
                continue
            left &= ~theirs
            if sender.may_be_about(loan.patient):
                contact.used[loan.id] = max(contact.used.get(loan.id, 0), self._newest(times[theirs]))
                yield loan.patient, theirs
            else:
                why = f"the message is about {quoted(sender.subject)}, but another patient had the device then"
                self._refuse(sender, subject, times[theirs], "wrong_subject", why)
        if left.any():
            contact.unlent_ts = max(contact.unlent_ts, self._newest(times[left]))
            why = "nobody had the device then; record the loan, and have the device send again"
            self._refuse(sender, subject, times[left], "not_lent", why)

    def _newest(self, times: Ints) -> int:
        """A device's clock may run ahead, but nothing was measured after it arrived."""
        return min(int(times.max()), self._now)

    def _note_battery(self, sender: Sender, times: Ints, levels: Floats) -> None:
        contact, newest = self._contacts[sender.device], np.where(np.isnan(levels), 0, times).argmax()
        if not math.isnan(levels[newest]) and times[newest] > contact.battery_ts:
            contact.battery, contact.battery_ts = float(levels[newest]), int(times[newest])

    def _refuse(self, sender: Sender, subject: str, times: Ints, reason: str, why: str) -> None:
        first, last = clock.iso(int(times.min())), clock.iso(int(times.max()))
        what = "ECG" if subject == "ecg" else f"{len(times):,} reading{'s' * (len(times) > 1)}"
        refused = Refused(reason, f"{what} {f'at {first}' if first == last else f'from {first} to {last}'}: {why}")
        self.refusals.append(Refusal.of(self._now, f"devices/{sender.device}/{subject}", b"", refused))
