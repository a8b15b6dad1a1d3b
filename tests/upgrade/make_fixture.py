"""Makes `fixture/` from synthetic patients, in about two minutes. Each patient's id says what they are there for.

The fixture stands for what users have on disk, so only the release may write it. With RELEASE a checkout of commit
72c1b2e after `make install`:

    PYTHONPATH=deploy:tests $RELEASE/.venv/bin/python tests/upgrade/make_fixture.py
"""

import json
import lzma
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import write_cohort
from live import eventually
from local_servers import Mosquitto
from receivers import Receiver
from upgrade.released_site import CALM, DAY, FIRST_ROUND, FIXTURE, LAST_ROUND, MINUTE, SECOND, SPACING, WORK_UP, Site

from pulseward.alerts.alert import Priority
from pulseward.alerts.paging import Mute
from pulseward.engine import commands
from pulseward.store.database import Database
from pulseward.store.records import command_queue

RELEASE = "72c1b2e"
HOUR = 60 * MINUTE

# What differs from calm, in the first round and in the last.
ROUNDS = {
    "calm": ({}, {}),
    "drifting": ({"hr": 98}, {"hr": 101}),
    "own-limit": ({}, {"hr": 108}),
    "escalated": ({"hr": 155}, {"hr": 155}),
    "unanswered-high": ({}, {"hr": 35}),
    "unanswered-medium": ({}, {"spo2": 86}),
    "joined": ({}, {"hr": 155, "spo2": 86}),
    "acknowledged": ({"hr": 150}, {"hr": 150}),
    "judged": ({}, {"spo2": 80}),
    "snoozed": ({"hr": 150}, {"hr": 150}),
    "paused": ({}, {"hr": 150}),
    "recovering": ({"hr": 150}, {"hr": 150}),
    "cleared-unanswered": ({"hr": 150}, {}),
    "closed": ({"spo2": 86}, {}),
    "late": ({}, {}),
    "carried-cuff": ({"sbp": 95, "dbp": 60}, {"hr": 115, "resp": 22}),
    "retracted": ({"hr": 160}, {}),
    "discharged": ({"hr": 150}, None),
    "pending-high": ({}, {"hr": 160}),
    "pending-medium": ({}, {"spo2": 86}),
    "commands-waiting": ({}, {"hr": 150, "spo2": 80}),
}
AT_HOME = ["weights-in-snapshot", "weights-in-log"]
OTHERS = ["silent", "pulseless", "work-up", "diagnosed"]
WEIGHTS = [80.4, 80.2, 80.3, 80.0, 80.6, 81.0]


def main():
    head = subprocess.check_output(["git", "-C", Path(sys.prefix).parent, "rev-parse", "HEAD"], text=True)
    if not head.startswith(RELEASE):
        sys.exit(f"this Python belongs to commit {head[:7]}; run the one that is installed in a checkout of {RELEASE}")
    shutil.rmtree(FIXTURE, ignore_errors=True)
    FIXTURE.mkdir()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch, "mosquitto")) as broker,
        closing(Receiver()) as working,
        closing(Receiver(503)) as dead,
    ):
        receivers = {"working": working, "dead": dead}
        with Site(Path(scratch, "killed"), broker) as site:
            released = live_and_be_killed(site, receivers)
        with Site(Path(scratch, "reopened"), broker) as site:
            site.reopen("folder", released["tokens"]["admin"], receivers)
            add_what_follows_a_restart(site, released)
    (FIXTURE / "answers.json.xz").write_bytes(lzma.compress(json.dumps(released, indent=1).encode()))


def live_and_be_killed(site, receivers):
    train_models(site)
    site.set_clock(FIRST_ROUND - 10 * SECOND)
    site.start()
    released = staff(site, receivers)
    first_round(site, released["tokens"])
    site.stop()

    site.set_clock(LAST_ROUND)
    site.start()
    last_round(site, released["tokens"])
    eventually(lambda: all(alert["delivery"] != "sending" for alert in site.alerts()))
    eventually(lambda: site.get("patients/retracted/series", fields="hr")["hr"].count(160) == 0)
    with closing(sqlite3.connect(site.data / "series.db", timeout=30)) as series:
        # While the series store is locked, new entries wait in the log.
        series.execute("BEGIN IMMEDIATE")
        weigh(site, "weights-in-log", LAST_ROUND)
        site.send("calm", {"ts": site.now(), "temp": 36.9})
        released["answers"] = answers(site)
        waiting = waiting_commands(site)
        site.stop(signal.SIGKILL)
        keep_files(site, waiting)
    released["pending"] = sorted({headers["webhook-id"] for headers, _ in receivers["dead"].requests})
    return released


def train_models(site):
    site.run("train", write_cohort(site.folder / "synthetic-cases.csv", 300), "--repeats", 2, "--activate")
    random, stays = np.random.default_rng(0), []
    for patient in range(240):
        # Every other patient's pulse climbs until it is unstable.
        hours = np.arange(24)
        climb = patient % 2 * np.clip(8 * (hours - random.integers(6, 14)), 0, 70)
        vitals = {name: random.normal(usual, usual / 60, 24).round().clip(max=100) for name, usual in CALM.items()}
        vitals["hr"] += climb + random.integers(-10, 20)
        stays.append(pd.DataFrame({"patient": f"p{patient}", "ts": FIRST_ROUND - 9 * DAY + hours * HOUR, **vitals}))
    pd.concat(stays).to_csv(site.folder / "synthetic-stays.csv", index=False)
    site.run("train-forecast", site.folder / "synthetic-stays.csv", "--out", site.data / "forecast.json")


def staff(site, receivers):
    roles = dict.fromkeys(["resident", "consultant", "night-physician", "former-physician"], "physician")
    tokens = {"admin": site.token}
    for name, role in (roles | {"ward-viewer": "viewer"}).items():
        tokens[name] = site.ask("POST", "users", {"name": name, "role": role})["token"]
    site.ask("DELETE", "users/former-physician/token")
    site.ask("PUT", "teams/cardiology", {"members": ["resident"], "chain": [["consultant"]]})
    site.ask("PUT", "teams/night", {"members": ["night-physician"]})
    secrets = {}
    for name, team in (("working", "cardiology"), ("dead", "night")):
        destination = {"name": name, "kind": "webhook", "url": f"http://{receivers[name].address}/", "team": team}
        secrets[name] = site.ask("POST", "destinations", destination)["secret"]
    # One escalation falls between the rounds, and no other timer runs out until long after the reopening.
    site.ask("PATCH", "settings", {"escalate_after_minutes": 14, "remind_after_minutes": 60})
    site.ask("PATCH", "settings", {"limits": {"ward": {"sbp.above.medium": 170}}})
    for number, patient in enumerate([*ROUNDS, *AT_HOME, *OTHERS], 1):
        details = {"id": patient, "name": f"Synthetic patient {number}", "record_number": f"S-{number:03}"}
        details |= {"profile": "home"} if patient in AT_HOME else {"bed": f"B{number}"}
        site.ask("POST", "patients", details | {"team": "night" if patient.startswith("pending") else "cardiology"})
    site.ask("PATCH", "users/ward-viewer", {"patients": ["calm"]})
    device = site.run("device", "add", "calm", "--name", "bedside-monitor").stdout.strip()
    return {"revoked": tokens.pop("former-physician"), "tokens": tokens, "device": device, "secrets": secrets}


def first_round(site, tokens):
    eventually(lambda: site.now() >= FIRST_ROUND)
    for patient, (first, _) in ROUNDS.items():
        earlier = [{"ts": FIRST_ROUND - rounds * SPACING, **CALM} for rounds in range(12, 0, -1)]
        if patient == "drifting":
            earlier = [reading | {"hr": 74 + 2 * step} for step, reading in enumerate(earlier)]
        site.send(patient, *earlier, {"ts": FIRST_ROUND, **CALM, **first})
    weigh(site, "weights-in-snapshot", FIRST_ROUND)
    for patient in ("silent", "pulseless"):
        site.send(patient, *({"ts": site.now() - ago * SECOND, "hr": 72, "worn": True} for ago in range(40, 10, -1)))
    site.send("pulseless", *({"ts": site.now() - ago * SECOND, "hr": None, "worn": True} for ago in range(10, -1, -1)))
    site.ask("PATCH", "patients/work-up/clinical", WORK_UP)
    site.ask("PATCH", "patients/diagnosed/clinical", WORK_UP | {"age": 70, "cholesterol": 280})
    site.ask("POST", "patients/diagnosed/outcomes", {"cad": True}, tokens["resident"])
    site.ask("PATCH", "patients/calm", {"news2_scale": 2})
    answer(site, tokens, "acknowledged", "tachycardia", "ack")
    answer(site, tokens, "recovering", "tachycardia", "ack")
    answer(site, tokens, "closed", "desaturation", "ack")
    answer(site, tokens, "snoozed", "tachycardia", "mute", {"minutes": 240, "reason": "rate control begun"})
    site.ask("POST", "patients/discharged/discharge", None, tokens["resident"])
    site.publish(("calm/vitals", b"not JSON"))
    eventually(lambda: site.alerts(patient="silent", kind="silent"), 120)


def last_round(site, tokens):
    """With commands of most kinds, since the log holds those too."""
    site.ask("PATCH", "settings", {"limits": {"home": {"hr.above.medium": 125}}})
    site.ask("PATCH", "patients/own-limit/limits", {"hr.above.medium": 105}, tokens["resident"])
    site.ask("POST", "patients/paused/mute", {"minutes": 120, "reason": "in the catheter lab"}, tokens["resident"])
    site.ask("PATCH", "patients/work-up/clinical", {"cholesterol": 260})
    period = {"from": FIRST_ROUND - MINUTE, "to": FIRST_ROUND + MINUTE, "reason": "the monitor was on another bed"}
    site.ask("POST", "patients/retracted/retractions", period, tokens["resident"])
    for patient, (_, last) in ROUNDS.items():
        if last is not None:
            site.send(patient, {"ts": LAST_ROUND, **CALM, **last})
    upload = [72] * 30 + [165] * 60 + [72] * 60
    site.send("late", *({"ts": FIRST_ROUND + MINUTE + step * SECOND, "hr": hr} for step, hr in enumerate(upload)))
    answer(site, tokens, "judged", "desaturation", "verdict", {"true_alarm": True})
    answer(site, tokens, "acknowledged", "tachycardia", "comments", {"text": "ECG ordered"})
    eventually(lambda: site.alert("late", "tachycardia")["late"])
    eventually(lambda: site.alert("escalated", "tachycardia")["escalation"])


def weigh(site, patient, today):
    site.send(patient, *({"ts": today + day * DAY, "weight": kg} for day, kg in enumerate(WEIGHTS, 1 - len(WEIGHTS))))


def answer(site, tokens, patient, kind, action, body=None):
    [alert] = eventually(lambda: site.alerts(patient=patient, kind=kind))
    site.ask("POST", f"alerts/{alert['id']}/{action}", body, tokens["resident"])


def answers(site):
    """By path."""
    paths = ["audit?limit=1000", "refusals", "users", "teams", "settings", "destinations", "models"]
    paths += ["patients", "alerts", "patients/work-up/risk", "patients/diagnosed/risk"]
    for patient in site.get("patients")["items"]:
        series = f"series?from={FIRST_ROUND - 7 * DAY}&to={LAST_ROUND + 2 * MINUTE}"
        paths += [f"patients/{patient['id']}/{part}" for part in ("limits", "forecast", series)]
    paths += [f"alerts/{alert['id']}/{part}" for alert in site.alerts() for part in ("timeline", "deliveries")]
    return {path: site.ask("GET", path) for path in paths}


def waiting_commands(site):
    patient = "commands-waiting"
    return [
        commands.Judge(site.alert(patient, "desaturation")["id"], False, "consultant"),
        commands.SetMute(Mute(patient, "tachycardia", Priority.HIGH, LAST_ROUND + HOUR), "on my way", "consultant"),
        commands.UpdateRecord(patient, {"age": 58}),
    ]


def keep_files(site, waiting):
    # A command waits for some milliseconds only. No kill can be aimed at that, so they are stored as the API would.
    with closing(Database(f"sqlite:///{site.data / 'records.db'}")) as database:
        with database.writing() as connection:
            for command in waiting:
                command_queue.submit(connection, command)
            sent, covered = connection.exec_driver_sql("SELECT sent, log_id FROM shards").one()
            newest = connection.exec_driver_sql("SELECT max(id) FROM log").scalar_one()
        assert 0 < covered < sent < newest, "there must be a snapshot, then sent entries, then unsent ones"
        # Before the last connection closes, which would tidy SQLite's own files.
        site.run("backup", FIXTURE / "backup.zip")
        # A backup leaves the forecast model out, so it is kept apart and serves both.
        pack(site.data, "forecast.zip", [site.data / "forecast.json"])
        pack(site.data, "folder.zip", set(site.data.rglob("*")) - {site.data / "forecast.json"})


def pack(folder, archive, files):
    with zipfile.ZipFile(FIXTURE / archive, "w", zipfile.ZIP_LZMA) as packed:
        for file in sorted(files):
            packed.write(file, file.relative_to(folder))


def add_what_follows_a_restart(site, released):
    """The series with the entries that were unsent, and the next forecast."""
    eventually(lambda: 36.9 in site.get("patients/calm/series")["temp"])
    series = {path: site.ask("GET", path) for path in released["answers"] if "/series" in path}
    assert series != {path: released["answers"][path] for path in series}, "no entry was unsent"
    released["answers"] |= series
    released["next_forecast"] = site.next_forecast()
    released["risk"] = site.ask("POST", "risk", WORK_UP)


if __name__ == "__main__":
    main()
