"""The demo's live ward in the terminal, drawn from the HTTP API like any other dashboard."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Self

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from pulseward.core import clock

_STYLES = {"high": "bold red", "medium": "yellow", "low": "cyan"}
_URGENCY = list(_STYLES)
_BARS = "▁▂▃▄▅▆▇█"
_ALERT_LINES = 4

Json = dict[str, Any]


class TerminalWard:
    """Where output is not a terminal, it prints each alert as it changes, and the ward once at the end."""

    def __init__(self, console: Console, links: dict[str, str], api: Callable[[str], Any]) -> None:
        self._console, self._links, self._api = console, links, api
        self._live = Live(console=console, auto_refresh=False)
        self._printed: set[str] = set()
        self._trends: dict[str, tuple[int, str]] = {}

    def __enter__(self) -> Self:
        for name, link in self._links.items():
            self._console.print(f"{name + ':':13}{link}", soft_wrap=True, markup=False)
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()
        self._console.line()

    def refresh(self) -> None:
        alerts = [alert for alert in self._api("alerts?limit=200")["items"] if alert["priority"] != "low"]
        lines = [_alert_line(alert) for alert in alerts[:_ALERT_LINES]]
        if not self._console.is_terminal:
            for line in reversed(lines):
                if line.plain not in self._printed:
                    self._printed.add(line.plain)
                    self._console.print(line, soft_wrap=True)
            lines = []
        self._live.update(Group(self._table(alerts), *lines), refresh=True)

    def _table(self, alerts: list[Json]) -> Table:
        active = sorted((a for a in alerts if a["active"]), key=lambda alert: -_URGENCY.index(alert["priority"]))
        gravest = {alert["patient"]: alert for alert in active}
        everyone = self._api("patients?sort=urgency&limit=200")["items"]
        patients = [patient for patient in everyone if patient["profile"] == "ward"]
        shown = patients[: max(3, self._console.height - len(self._links) - _ALERT_LINES - 5)]
        more = f"{len(shown)} of the patients. " if len(shown) < len(patients) else ""
        more += "Those at home are on the page's worklist. " * (len(patients) < len(everyone))
        headings = "Patient", "HR", "HR, 4 h", "SpO2", "Resp", "BP", "NEWS2", "Next 4 h", "CAD", "Alert"
        table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        table.caption = f"{more}All simulated. Ctrl-C stops."
        for patient in shown:
            hr, spo2, resp, sbp, dbp = (_latest(patient, vital) for vital in ("hr", "spo2", "resp", "sbp", "dbp"))
            scores, alert = patient["scores"], gravest.get(patient["id"], {})
            news2 = (scores["news2_text"] or "-").replace("at least ", "≥")
            risks = ["-" if scores[name] is None else f"{scores[name]:.0%}" for name in ("forecast", "cad_risk")]
            cells = patient["id"], hr, self._trend(patient["id"]), spo2, resp, f"{sbp}/{dbp}", news2, *risks
            table.add_row(*cells, alert.get("kind"), style=_STYLES.get(alert.get("priority", "")))
        return table

    def _trend(self, patient: str) -> str:
        due, trend = self._trends.get(patient, (0, ""))
        if clock.now() >= due:
            rates = self._api(f"patients/{patient}/series?fields=hr&every=30m")["hr_max"][-8:]
            rates = [rate for rate in rates if rate]
            trend = "".join(_BARS[min(max(int(rate - 50) // 10, 0), len(_BARS) - 1)] for rate in rates)
            self._trends[patient] = clock.now() + (10 * clock.SECOND if len(rates) > 1 else 0), trend
        return trend


def _latest(patient: Json, vital: str) -> str:
    return f"{patient['latest'][vital]['value']:.0f}" if vital in patient["latest"] else "-"


def _alert_line(alert: Json) -> Text:
    raised = datetime.fromisoformat(alert["raised_ts"]).astimezone()
    state = alert["priority"].upper() if alert["active"] else "cleared"
    line = f"{raised:%H:%M:%S} {state} {alert['patient'] or ''} {alert['kind']}: {alert['reason']}"
    return Text(line, _STYLES[alert["priority"]] if alert["active"] else "dim")
