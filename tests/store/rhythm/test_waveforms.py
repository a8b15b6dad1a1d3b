import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete

from pulseward.alerts.alert import Alert, AlertEvent, Change, Held, Priority
from pulseward.core.rhythm import BY_GRAVITY, Beats, Episode, Rhythm, Segment
from pulseward.engine.stages.hearing import Heard, Traced
from pulseward.store import retention, tables
from pulseward.store.database import Database
from pulseward.store.records import alerts
from pulseward.store.rhythm import episodes, strips, waveforms

T = 1_772_359_200_000


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database(request, tmp_path_factory):
    is_sqlite = request.param == "sqlite"
    made = Database(
        f"sqlite:///{tmp_path_factory.mktemp('ecg')}/r.db"
        if is_sqlite
        else request.getfixturevalue("postgres").create("ecg")
    )
    made.migrate()
    yield made
    made.close()


def store(connection, segments):
    beats = Beats(*np.zeros((3, 0), int), np.zeros(0, bool), np.zeros(0, int))
    waveforms.save(connection, waveforms.rows_of(Heard(None, traced=[Traced(segments, [], beats)]), T))


@given(
    st.lists(st.none() | st.integers(-300_000, 300_000), min_size=1, max_size=400), st.sampled_from([125, 360, 1000])
)
def test_samples_come_back_to_the_microvolt_however_they_were_cut(database, microvolts, hz):
    sent = Segment("exact", T, hz, (np.array(microvolts, float) / 1000).astype(np.float32))
    with database.writing() as connection:
        connection.execute(delete(tables.waveforms))
        store(connection, [each for each in sent.split(T + 101) if len(each.samples)])
        found = waveforms.trace(connection, "exact", T - 5000, T + 5000)
    assert (found.ts, found.hz) == (T, hz)
    np.testing.assert_array_equal(found.samples, np.array(microvolts, float) / 1000)


def test_a_strip_outlives_the_rest_of_the_waveform_and_goes_with_its_alert(database):
    def left(connection):
        while retention.trim_waveforms(connection, T + 1):
            pass
        return [(each.ts - T) // 1000 for each, _ in waveforms.everything(connection, "p")]

    onset, held = T + 100_500, Held(Priority.HIGH, "", since=T + 100_500)
    alert = Alert(
        "a", "p", "vf", Priority.HIGH, "", onset, onset, onset, conditions={"vf": held}, acknowledged_ts=onset
    )
    with database.writing() as connection:
        store(connection, [Segment("p", T + 1000 * second, 250, np.zeros(250, np.float32)) for second in range(200)])
        alerts.save(connection, events := [AlertEvent(Change.RAISED, alert)], T)
        strips.note(connection, events)
        assert not retention.trim_waveforms(connection, T)
        assert left(connection) == left(connection) == list(range(70, 131))
        retention.trim_alerts(connection, onset + 1)
        assert left(connection) == []


def test_a_lethal_rhythm_that_comes_back_keeps_another_strip_although_it_is_no_news(database):
    held = Held(Priority.HIGH, "", since=T, last=T + 120_000)
    alert = Alert("b", "r", "vt", Priority.HIGH, "", T, T, conditions={"vt": held})
    with database.writing() as connection:
        strips.note(connection, [AlertEvent(Change.UPDATED, alert)])
        assert strips.moments(connection, "b") == [T, T + 120_000]


def test_an_episode_is_replaced_by_its_start_and_trimmed_by_its_end(database):
    sinus, af = Episode("q", Rhythm.SINUS, T, T + 50), Episode("q", Rhythm.AF, T + 50, T + 99)
    with database.writing() as connection:
        episodes.save(connection, [sinus._replace(rhythm=Rhythm.OTHER, to_ts=T + 80)])
        episodes.save(connection, [sinus._replace(to_ts=T), sinus, af])
        assert episodes.within(connection, "q", T, T + 60, 9) == [sinus, af._replace(to_ts=T + 60)]
        retention.trim_rhythms(connection, T + 60)
        assert episodes.within(connection, "q", T, T + 99, 9) == [af]


@given(st.dictionaries(st.integers(0, 20), st.tuples(st.integers(1, 10), st.sampled_from(Rhythm)), max_size=6))
def test_each_moment_is_counted_once_and_for_its_gravest_rhythm(database, told):
    saved = [Episode("twice", rhythm, T + start, T + start + length) for start, (length, rhythm) in told.items()]
    with database.writing() as connection:
        connection.execute(delete(tables.rhythms))
        episodes.save(connection, saved)
        found = episodes.within(connection, "twice", T, T + 30, 99)
    for ts in range(T, T + 30):
        said, shown = ([each.rhythm for each in some if each.from_ts <= ts < each.to_ts] for some in (saved, found))
        assert shown == sorted(said, key=BY_GRAVITY.index)[:1]
