"""Every kind of alert that can be raised."""

from typing import Any

from pulseward.alerts import notices
from pulseward.alerts.rules.arrhythmia import Arrhythmia
from pulseward.alerts.rules.devices import Devices
from pulseward.alerts.rules.early_warning import EarlyWarning
from pulseward.alerts.rules.rule import Rule
from pulseward.alerts.rules.silence import Silence
from pulseward.alerts.rules.stopped_ecg import StoppedEcg
from pulseward.engine.detection.examiner import RULES

_RULES: tuple[type[Rule[Any]], ...] = (*RULES, Arrhythmia, StoppedEcg, Silence, Devices, EarlyWarning)
_CONDITIONS = (*(condition for rule in _RULES for condition in rule.conditions), *notices.CONDITIONS)
KINDS = tuple(sorted({condition.kind for condition in _CONDITIONS} | {"system"}))
