import time
from threading import Event

from pulseward.service.database_retry import DatabaseRetry


def test_a_database_that_hangs_is_a_problem_until_it_answers(monkeypatch):
    retry, began = DatabaseRetry(Event()), time.monotonic()

    def hang():
        at_first = retry.problem
        monkeypatch.setattr(time, "monotonic", lambda: began + 60)
        return at_first, retry.problem

    at_first, later = retry.until_done(hang)
    assert (at_first, retry.problem) == (None, None)
    assert "has not answered" in later
