import uuid
from contextlib import closing, suppress
from itertools import combinations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pulseward.core.errors import Conflict, UserError
from pulseward.core.loans import Contact
from pulseward.store.database import Database
from pulseward.store.records import devices, loans

START = 1_767_225_600_000
TIMES = st.integers(START, START + 12)


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def database(request, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('loans')}/records.db"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").create(f"loans_{uuid.uuid4().hex}")
    with closing(Database(url)) as database:
        database.migrate()
        yield database


@settings(suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.tuples(st.booleans(), TIMES, st.none() | TIMES), max_size=10))
def test_no_two_patients_ever_have_one_device_at_once(database, acts):
    name, made = uuid.uuid4().hex, []
    with database.writing() as connection:
        devices.add(connection, name)
        for number, (is_lending, since, until) in enumerate(acts):
            with suppress(UserError):
                if is_lending or not made:
                    made.append(loans.lend(connection, name, f"p{number}", since, until))
                else:
                    loans.take_back(connection, name, made[since % len(made)].id, until, leave_readings=False)
        stored = loans.of_devices(connection, [name])[name]
    assert {loan.id for loan in stored} == {loan.id for loan in made}
    for one, other in combinations(stored, 2):
        assert not any(one.holds(ts) and other.holds(ts) for ts in range(START, START + 14))


def test_an_older_upload_sets_neither_the_battery_nor_the_loans_last_reading_back(database):
    with database.writing() as connection:
        devices.add(connection, "scale")
        loan = loans.lend(connection, "scale", "p", START)
        for level, ts in ((40.0, START + 9), (90.0, START + 1), (None, 0)):
            devices.note_contacts(connection, {"scale": Contact(START + 20, level, ts, used={loan.id: ts})})
        assert devices.get(connection, "scale")[3:6] == (START + 20, 40, START + 9)
        with pytest.raises(Conflict, match="stored under this patient"):
            loans.take_back(connection, "scale", loan.id, START + 9, leave_readings=False)
        assert loans.take_back(connection, "scale", loan.id, START + 10, leave_readings=False).until == START + 10
