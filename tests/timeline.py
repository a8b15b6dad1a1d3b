"""The decoder and the engine on a fake clock: these messages at these times give these alerts."""

import json

from pulseward.alerts.memory_history import MemoryHistory
from pulseward.engine.batch import Batch
from pulseward.engine.engine import Engine, Setup
from pulseward.ingest.decoding import Decoder
from pulseward.ingest.source import Message

START = 1_772_359_200_000
MINUTE, HOUR = 60, 3600


class Timeline:
    """Times are in seconds from the start."""

    def __init__(self, **setup):
        self.history = MemoryHistory()
        self.engine = Engine(self.history, Setup(**setup))
        self.decoder = Decoder()
        self.now = 0
        self.events, self.pages, self.calls, self._setup = [], [], [], setup

    def ts(self, offset=0):
        return START + round((self.now + offset) * 1000)

    def step(self, messages=(), commands=()):
        decoded = self.decoder.decode(messages, self.ts())
        assert not decoded.refusals
        self.result = self.engine.step(
            Batch.at(self.ts(), self.ts(), decoded.readings, decoded.updates, commands, decoded.segments)
        )
        self.history.save(self.result.events, self.result.mutes)
        self.events += [(self.now, change, alert) for change, alert, *_ in self.result.events]
        self.pages += [(self.now, event.change, event.alert.kind) for event in self.result.events if event.notify]
        self.calls += self.result.calls
        return self.result

    def publish(self, payload, subject="vitals", patient="p", retain=False):
        return self.step([Message(f"patients/{patient}/{subject}", json.dumps(payload).encode(), retain)])

    def send(self, seconds=1, every=1, skew=0, patient="p", **vitals):
        """The same values for a while."""
        for _ in range(max(1, round(seconds / every))):
            self.publish({"ts": self.ts(skew), **vitals}, patient=patient)
            self.now += every

    def upload(self, ago, *spells):
        """One array at 1 Hz that begins `ago` seconds back; a spell is (seconds, vitals)."""
        values = [vitals for seconds, vitals in spells for _ in range(seconds)]
        self.publish([{"ts": self.ts(second - ago), **vitals} for second, vitals in enumerate(values)])

    def wait(self, seconds):
        self.now += seconds
        self.step()

    def pause_after_upload(self):
        """Late readings are judged once no more have come for this long."""
        self.wait(2)

    def command(self, command):
        return self.step(commands=[command])

    def restart(self):
        packed, self.engine = self.engine.states.snapshot(), Engine(self.history, Setup(**self._setup))
        self.engine.states.restore(packed)
        self.engine.resume()

    def alerts(self, kind=None):
        return [alert for alert in self.history.alerts.values() if kind in (None, alert.kind)]

    def only(self, kind):
        (alert,) = self.alerts(kind)
        return alert

    def changes(self, kind):
        return [
            change
            for _, change, alert in self.events
            if alert.kind == kind and change not in ("updated", "escalated", "reminded")
        ]


def seconds(ts):
    return (ts - START) / 1000
