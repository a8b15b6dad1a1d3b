"""Where an alert that cleared before anyone saw it puts its patient."""

import signal

from live import eventually, now


def test_a_cleared_alert_holds_its_place_until_it_is_answered_even_across_a_crash(own_service):
    live, start = own_service, now() - 80_000
    for patient, hr in (("a-fast", 115), ("b-was-medium", 135), ("d-was-high", 35)):
        live.post("patients", {"id": patient, "expect": {"hr": "1d"}}).raise_for_status()
        after = hr if patient == "a-fast" else 70
        ages = range(-120, 80)
        live.publish((f"{patient}/vitals", [{"ts": start + at * 1000, "hr": hr if at < 12 else after} for at in ages]))
    live.publish(("c-medium/vitals", {"event": "palpitations"}), ("e-high/vitals", {"event": "syncope"}))
    eventually(lambda: (len(live.alerts(active=False)), len(live.alerts(active=True))) == (2, 2))

    def order():
        return "".join(patient["id"][0] for patient in live.get("patients", sort="urgency")["items"])

    assert order() == "edcba"
    live.stop(signal.SIGKILL)
    live.start()
    assert order() == "edcba"
    for alert in live.alerts(active=False):
        live.post(f"alerts/{alert['id']}/ack").raise_for_status()
    assert order()[:3] == "eca"
