"""What a broker or a device sends again after a crash changes no alert."""

from timeline import START, Timeline

from pulseward.engine.commands import Retract


def test_a_last_minute_that_comes_twice_more_does_not_put_off_a_silence():
    def silence(*resends):
        timeline = Timeline()
        for second in range(140):
            if second in resends:
                timeline.upload(60, (min(60, 130 - second), {"hr": 72}))
            timeline.send(hr=72) if second < 70 else timeline.wait(1)
        return timeline.only("silent")

    assert silence(60, 72) == silence()


def test_a_repeat_is_known_though_a_later_reading_was_retracted():
    timeline = Timeline()
    timeline.send(20, hr=72)
    timeline.command(Retract("p", START + 10_000, START + 12_000, "another's", "doctor"))
    recent, slot = timeline.engine.detector.recent, timeline.engine.states.slot("p")
    before = recent.last_number(slot)
    timeline.upload(20, (10, {"hr": 72}))
    assert recent.last_number(slot) == before
