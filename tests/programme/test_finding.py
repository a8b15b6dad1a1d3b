"""Search, and duplicate record numbers and beds, on the store itself."""

import importlib.util
from pathlib import Path

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from sqlalchemy import insert, select, update

from pulseward.alerts.monitoring import Monitoring
from pulseward.core.errors import Conflict
from pulseward.core.roles import Role
from pulseward.store import tables
from pulseward.store.database import Database
from pulseward.store.programme import census
from pulseward.store.records import admissions, duplicates, search
from pulseward.store.records.admissions import Admission
from pulseward.store.records.users import User

ADMIN, NURSE = User("admin", Role.ADMIN), User("day-nurse", Role.NURSE)
GONE = Monitoring(discharged_ts=1)
WARD = {
    "a": Admission("a", "Zoë Weiß-Müller", "00 123", "7", "(555) 010-0", "East"),
    "b": Admission("b", "Søren Łęcki", "R-77", "Bed 17", team="East"),
    "c": Admission("c", "Rene O\u2019Mueller", "r-77", "07A", team="West"),
    "d": Admission("d", "Bedford\u00a0Patient", bed="70", monitoring=GONE),
    "bed-07": Admission("bed-07"),
}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    database = Database(f"sqlite:///{tmp_path_factory.mktemp('finding')}/records.db")
    database.migrate()
    blank = {column.name: b"" if column.type.python_type is bytes else 0 for column in tables.patients.c}
    with database.writing() as connection:
        connection.execute(insert(tables.patients), [blank | {"id": patient} for patient in WARD])
        admissions.save(connection, *WARD.values())
    yield database
    database.close()


@pytest.fixture
def connection(database):
    with database.writing() as connection:
        yield connection
        connection.rollback()


def found(connection, typed):
    return " ".join(sorted(connection.scalars(select(tables.patients.c.id).where(*search.conditions(typed)))))


@pytest.mark.parametrize(
    ("ways", "patients"),
    [
        (["Bed 7", "bed7", "BED\u00a007", "bed #7"], "a bed-07 c"),
        (["bed 7a", "Bed 7-A", "west bed 7", "René", "o'mueller", "OMüller"], "c"),
        (["bed 17", "soren lecki", "Łęcki, Søren", "Soeren", "SØREN"], "b"),
        (["zoe weiss", "Zoe\u0308", "WEIẞ", "muller", "\t00123\t", "00\u00a0123\n", "5550100", "555-0100"], "a"),
        (["Müller", "mueller"], "a c"),
        (["bedford patient", "bed 70"], "d"),
        (["bed 1", "%", "_", "zoe bed 17"], ""),
    ],
)
def test_every_way_of_typing_finds_the_same(connection, ways, patients):
    assert {typed: found(connection, typed) for typed in ways} == dict.fromkeys(ways, patients)


@given(st.text(st.characters(codec="utf-8"), max_size=12), st.sampled_from(["name", "record_number", "bed", "phone"]))
def test_a_detail_is_found_by_pasting_it(database, text, detail):
    with database.writing() as connection:
        admissions.save(connection, replace(WARD["bed-07"], **{detail: text}))
        assert "bed-07" in found(connection, f"\t{text}\t")
        connection.rollback()


def test_the_migration_makes_stored_patients_findable(connection):
    connection.execute(update(tables.admissions).values(search=""))
    path = Path(tables.__file__).parent / "migrations/versions/0010_search.py"
    spec = importlib.util.spec_from_file_location("migration", path)
    spec.loader.exec_module(migration := importlib.util.module_from_spec(spec))
    with Operations.context(MigrationContext.configure(connection)):
        migration.upgrade()
    assert found(connection, "lecki bed 17") == "b"


@pytest.mark.parametrize(
    ("patient", "change", "refusal"),
    [
        ("b", {"record_number": "123"}, "belongs to Zoë"),
        ("b", {"bed": "bed 07"}, "taken by Zoë"),
        ("bed-07", {"bed": "7"}, "taken by Zoë"),
        ("c", {"bed": "7", "team": "East"}, "taken by Zoë"),
        ("c", {"bed": "7"}, None),
        ("b", {"bed": "70"}, None),
        ("b", {"name": "Patient 2", "record_number": "R-77 "}, None),
    ],
)
def test_a_duplicate_is_refused_unless_it_is_old_or_elsewhere(connection, patient, change, refusal):
    before, wanted = WARD[patient], replace(WARD[patient], **change)
    if refusal is None:
        assert duplicates.checked(connection, ADMIN, before, wanted) == wanted
        return
    for user, words in ((ADMIN, refusal), (NURSE, "a patient who is not among yours;")):
        with pytest.raises(Conflict, match=words):
            duplicates.checked(connection, user, before, wanted)


def test_readmission_gives_up_a_bed_that_is_taken(connection):
    back = replace(WARD["d"], monitoring=Monitoring())
    assert duplicates.checked(connection, ADMIN, WARD["d"], back).bed == "70"
    admissions.save(connection, replace(WARD["b"], bed="70"))
    assert duplicates.checked(connection, ADMIN, WARD["d"], back).bed is None


@pytest.mark.parametrize(("patient", "change"), [("a", {"name": "Patient 1"}), ("b", {"bed": "9"})])
def test_an_import_notices_an_edit_since_its_census(connection, patient, change):
    turn = census.take(connection, ADMIN).turn
    admissions.save(connection, duplicates.checked(connection, ADMIN, WARD[patient], replace(WARD[patient], **change)))
    with pytest.raises(census.Outdated):
        census.amend(connection, turn, [(WARD["a"], replace(WARD["a"], bed="9"))], "admin")


BEDS = st.dictionaries(st.sampled_from("abcdef"), st.sampled_from("12345"))


@given(BEDS, BEDS)
def test_no_set_of_moves_puts_anyone_in_a_taken_bed(now, moves):
    stored, wanted = ({patient: Admission(patient, bed=bed) for patient, bed in each.items()} for each in (now, moves))
    refused = duplicates.clashes(stored, wanted)
    after = now | {patient: bed for patient, bed in moves.items() if patient not in refused}
    assert all(list(after.values()).count(bed) == 1 for patient, bed in after.items() if now.get(patient) != bed)
    if len(set((now | moves).values())) == len(now | moves):
        assert not refused
