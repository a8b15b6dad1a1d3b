"""A clinic's weekend on a fake clock, through the service's own commit loop, SQL, outbox and page sender.

Only the broker and the pagers are stand-ins. Who should be on call is worked out here from the wall clock alone.
"""

import json
import time
from datetime import datetime
from threading import Event
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from pulseward.alerts.delivery.destination import Destination, Page, Receipt
from pulseward.alerts.monitoring import Monitoring, Policy
from pulseward.alerts.rota import Rota, Shift, Weekly
from pulseward.alerts.week import DAYS, Hours, WorkingHours
from pulseward.core.clock import HOUR, MINUTE, parse_ts
from pulseward.core.profiles import Profile
from pulseward.core.roles import Role
from pulseward.engine.commands import Acknowledge
from pulseward.ingest.source import Message
from pulseward.models.cad.model import shipped
from pulseward.models.forecast.model import shipped_forecast
from pulseward.service.commit_loop import Service, Shared
from pulseward.service.senders.page_sender import PageSender
from pulseward.store.programme import rotas
from pulseward.store.records import admissions, alerts, command_queue, outbox, teams, users

FRIDAYS = [("Europe/Berlin", "2027-03-26T15:00+01:00"), ("America/Chicago", "2027-11-05T15:00-05:00")]
LOOK, REPEAT, LENGTH = 20 * MINUTE, HOUR, 68 * HOUR
TEAM, MEMBERS, CHAIN = "clinic", ["day", "night", "consultant"], ["consultant"]
STAFF = [*MEMBERS, "locum"]
ADMIN = users.User("admin", Role.ADMIN)
PATIENTS = {"home-1": Profile.HOME, "home-2": Profile.HOME, "bed-1": Profile.WARD}
READINGS = [{"spo2": 86}, {"spo2": 86}, {"spo2": 97}, {"spo2": 97}, {"spo2": 75}, {"event": "af"}, {"event": "vt"}]


class Sent(NamedTuple):
    ts: int
    user: str
    page: Page
    taken: bool


class Broker:
    problem = None

    def __init__(self):
        self.waiting = []

    @property
    def caught_up(self):
        return time.monotonic()

    def receive(self, _):
        messages, self.waiting = self.waiting, []
        return messages

    def acknowledge(self):
        pass


class Weekend:
    def __init__(self, database, random, friday):
        self.database, self.random, self.broker = database, random, Broker()
        self.zone, self.now = friday[0], parse_ts(friday[1])
        self.profiles, self.sent, self.dead, self.revoked, self.cover = dict(PATIENTS), [], set(), set(), []
        self.hours = Hours(DAYS[:5], "08:00", "17:00")
        change = random.choice(("07:00", "08:00"))
        self.weekly = [
            Weekly("day", Hours(tuple(day for day in DAYS if day != "sat"), change, "20:00")),
            Weekly("night", Hours(DAYS, "20:00", change)),
        ]

    def open(self):
        with self.database.writing() as connection:
            for name in (*STAFF, ADMIN.name):
                users.add(connection, name, Role.ADMIN if name == ADMIN.name else Role.PHYSICIAN)
                outbox.add_destination(connection, Destination(name=name, kind="webhook", url="", user=name))
            teams.save(connection, teams.Team(TEAM, MEMBERS, [CHAIN]))
            rotas.save(connection, TEAM, Rota([], self.weekly))
            minutes = {"escalate_after_minutes": LOOK / MINUTE, "remind_after_minutes": REPEAT / MINUTE}
            admissions.save_policy(connection, Policy(timezone=self.zone, **minutes))
            self._save_hours(connection)
            for patient in PATIENTS:
                self._admit(connection, patient)
        self._start()
        self._step()

    def go_on(self):
        """To the next look, with whatever happens by then."""
        self.now += LOOK
        if self.random.random() < 0.02:
            self._start()
        for patient in PATIENTS:
            if self.random.random() < 0.06:
                payload = json.dumps({"ts": self.now} | self.random.choice(READINGS))
                self.broker.waiting.append(Message(f"patients/{patient}/vitals", payload.encode()))
        deeds = {self._answer: 14, self._give_cover: 6, self._revoke: 2, self._fail: 4, self._move: 1, self._reopen: 1}
        if deed := self.random.choices([*deeds, None], [*deeds.values(), 72])[0]:
            with self.database.writing() as connection:
                deed(connection)
        self._step()

    def send(self, destination, _, page, __):
        self.sent.append(Sent(self.now, destination.user, page, destination.user not in self.dead))
        return Receipt(self.sent[-1].taken, "")

    def first_called(self):
        covering = {each.user for each in self.cover if each.since <= self.now < each.until}
        named = covering or {user for user, hours in self.weekly if self._is_within(hours)}
        return named - self.revoked or set(MEMBERS) - self.revoked

    def is_closed_for(self, patient):
        return self.profiles[patient] is Profile.HOME and not self._is_within(self.hours)

    def _is_within(self, hours):
        local = datetime.fromtimestamp(self.now / 1000, ZoneInfo(self.zone))
        shown, today, yesterday = f"{local:%H:%M}", DAYS[local.weekday()], DAYS[local.weekday() - 1]
        if hours.start < hours.end:
            return today in hours.days and hours.start <= shown < hours.end
        return (today in hours.days and shown >= hours.start) or (yesterday in hours.days and shown < hours.end)

    def _start(self):
        self.service = Service(Shared(self.database, shipped_forecast(), shipped, 100), self.broker, 0, Event())
        self.sender = PageSender(self.database, "", lambda _: None)

    def _step(self):
        self.service._next_poll = 0  # It goes by the real clock.
        self.service.step()
        self.sender._dispatch(Event())
        for thread in list(self.sender._busy.values()):
            thread.join()

    def _answer(self, connection):
        for each in alerts.listed(connection, ADMIN, None, 2, acknowledged=False):
            if each.alert.page:
                command_queue.submit(connection, Acknowledge(each.alert.id, "someone"))

    def _give_cover(self, connection):
        begins = self.now + self.random.randint(-1, 6) * LOOK
        new = Shift(self.random.choice(STAFF), begins, begins + self.random.randint(1, 20) * LOOK)
        self.cover = [*self.cover[self.random.randint(0, 1) :], new]
        rotas.save(connection, TEAM, Rota(self.cover, self.weekly))

    def _revoke(self, connection):
        for user in self.revoked:
            users.renew_token(connection, user)
        self.revoked = set() if self.revoked else {self.random.choice(STAFF)}
        for user in self.revoked:
            users.revoke_token(connection, user)
        outbox.readdress(connection, self.now)  # As the API does after a change of users.

    def _fail(self, _):
        self.dead = set() if self.dead else {self.random.choice(STAFF)}

    def _move(self, connection):
        self.profiles[patient := self.random.choice(list(PATIENTS))] = self.random.choice(list(Profile))
        self._admit(connection, patient)

    def _reopen(self, connection):
        self.hours = Hours(self.random.choice((DAYS[:5], DAYS)), "08:00", self.random.choice(("12:00", "17:00")))
        self._save_hours(connection)

    def _save_hours(self, connection):
        command_queue.submit(connection, rotas.save_hours(connection, TEAM, WorkingHours((self.hours,))))

    def _admit(self, connection, patient):
        before = admissions.get(connection, patient)
        admission = replace(before, team=TEAM, monitoring=Monitoring(self.profiles[patient]))
        admissions.save(connection, admission)
        command_queue.submit(connection, admission.set_up(before, ADMIN.name))
