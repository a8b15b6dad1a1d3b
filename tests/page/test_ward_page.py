"""The ward page in headless Chromium, against the real service."""

import json
import re
import signal
import subprocess

import pytest
from browsing import PHONE, button, go
from live import PULSEWARD, eventually, now
from paho.mqtt import publish
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
CALM = {"hr": 72, "spo2": 97, "resp": 15, "sbp": 122, "dbp": 78, "temp": 36.8}
MINUTE = 60_000


def row(page, patient):
    return page.locator(f"tr[data-row='{patient}']")


def report(ward, patient, event="chest_pain"):
    """The id of the alert that a reported event raises at once."""
    ward.publish((f"{patient}/vitals", CALM | {"ts": now(), "event": event}))
    return eventually(lambda: ward.alerts(patient=patient, kind="event")[0]["id"])


def racing(ward, patient):
    """The id of the high alert that a fast pulse raises. No further reading is due, so no silence joins it."""
    ward.post("patients", {"id": patient, "expect": {"hr": "1d"}}).raise_for_status()
    start = now()
    ward.publish((f"{patient}/vitals", [{"ts": start - age * 1000, "hr": 150} for age in range(12, -1, -1)]))
    return eventually(lambda: ward.alerts(patient=patient, kind="tachycardia")[0]["id"])


def own_view(ward, signed_in, view, *patients, **options):
    """The page of a viewer who sees only these patients."""
    user = {"name": f"sees-{patients[0]}", "role": "viewer", "patients": patients}
    return signed_in(view, ward.post("users", user).json()["token"], **options)


def test_from_the_demos_link_an_alert_arrives_and_its_acknowledgement_shows_in_a_second_window(window):
    with subprocess.Popen([PULSEWARD, "demo", "--port", "0", "--patients", "3"], stdout=subprocess.PIPE) as demo:
        try:
            link = re.search(r"http://\S+", demo.stdout.readline().decode())[0]
            broker = next(line for line in demo.stdout if line.startswith(b"MQTT broker"))
            first = window(link)
            expect(first.locator("tr[data-row]")).to_have_count(3)
            assert "token" not in first.url
            first.evaluate("window.neverReloaded = true")
            second = window(link)
            second.get_by_role("link", name="Alerts").click()

            publish.single(
                "patients/sim-002/vitals", json.dumps({"event": "syncope"}), 1, port=int(broker.split(b":")[-1])
            )
            expect(row(first, "sim-002")).to_contain_text("Reported event")
            expect(first.locator(".strip.high")).to_be_visible()
            row(first, "sim-002").get_by_role("link").click()
            expect(first.get_by_role("img", name=re.compile(r"Heart rate: \d+ to \d+"))).to_be_visible()
            here, there = (page.locator("li.alert", has_text="Reported event") for page in (first, second))
            expect(button(there, "Acknowledge")).to_be_visible()
            button(here, "Acknowledge").click()
            expect(there).to_contain_text("acknowledged by demo")
            assert first.evaluate("window.neverReloaded")

            button(second, "More").click()
            second.get_by_role("link", name="Models").click()
            expect(second.get_by_role("columnheader", name="Online")).to_have_count(2)
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate(timeout=30)


def test_a_pagers_link_opens_the_alert_after_signing_in_and_typed_markup_stays_text(ward, window):
    alert = report(ward, "typed")
    ward.http.patch("/api/v1/patients/typed", json={"name": MARKUP, "bed": MARKUP}).raise_for_status()
    page = window(f"http://127.0.0.1:{ward.port}/#/alerts/{alert}")
    for token, shown in (("mistyped", "This token is not valid"), (ward.token, "Timeline")):
        page.get_by_label("Access token").fill(token)
        button(page, "Sign in").click()
        expect(page.locator("body")).to_contain_text(shown)

    comment = page.get_by_label("Comment")
    comment.fill(MARKUP)
    ward.post(f"alerts/{alert}/comments", {"text": "from elsewhere"}).raise_for_status()
    expect(page.locator(".timeline")).to_contain_text("from elsewhere")
    expect(comment).to_be_focused()
    comment.press("Enter")
    button(page, "False alarm").click()
    expect(button(page, "False alarm")).to_have_attribute("aria-pressed", "true")
    for view, holder in ((f"alerts/{alert}", ".timeline"), ("patients/typed", "main h1"), ("", "tbody")):
        go(page, view)
        expect(page.locator(holder)).to_contain_text(MARKUP)
        assert page.locator("img[src=x], b:text-is('bold')").count() == 0


def test_an_alert_is_acknowledged_by_keyboard_while_updates_leave_the_focus_alone(ward, signed_in):
    alert = report(ward, "keys", "palpitations")
    page = signed_in()

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    tab_to(link := row(page, "keys").get_by_role("link"))
    report(ward, "graver")
    expect(row(page, "graver")).to_be_visible()
    expect(link).to_be_focused()
    page.keyboard.press("Enter")
    tab_to(button(page, "Acknowledge"))
    page.keyboard.press("Enter")
    expect(button(page, "Acknowledged")).to_be_focused()
    assert ward.get(f"alerts/{alert}")["acknowledged"]


def test_a_new_alert_sounds_and_does_not_move_the_button_under_the_pointer(ward, signed_in):
    alert = report(ward, "aimed-at", "palpitations")
    page = signed_in("alerts")
    button(page, "Sound off").click()
    expect(button(page, "Sound on")).to_be_visible()
    page.evaluate("() => { OscillatorNode = class extends OscillatorNode { start() { window.sounded = true; } }; }")
    target = page.locator(f"li[data-row='{alert}'] button")
    target.hover()
    place = target.bounding_box()
    expect(page.locator(f"li[data-row='{report(ward, 'newcomer')}']")).to_be_visible()
    assert target.bounding_box() == place
    eventually(lambda: page.evaluate("window.sounded"))


def test_a_physician_edits_pauses_exports_and_discharges(ward, signed_in):
    ward.publish(("edited/vitals", [CALM | {"ts": now() - age * MINUTE} for age in range(10, -1, -1)]))
    eventually(lambda: ward.get("patients/edited")["latest"]["hr"])
    page = signed_in("patients/edited")
    dialog = page.get_by_role("dialog")

    def fill_in(form, **fields):
        button(page, form).click()
        for name, value in fields.items():
            control = dialog.locator(f"[name='{name}']")
            (control.select_option if control.evaluate("element => element.options") else control.fill)(value)
        dialog.locator("footer button").last.click()
        expect(dialog).to_have_count(0)

    fill_in("Details", bed="7", news2_scale="2")
    fill_in("Clinical record", age="61", sex="male", chest_pain="typical", exercise_angina="true", vessels="1")
    fill_in("Limits", **{"hr.above.medium": "120"})
    fill_in("Outcome", cad="false")
    fill_in("Pause", reason="In the catheter laboratory")
    for shown in ("Bed 7", "NEWS2 scale 2", "90% range", "120 default 130", "disease ruled out", "Paused until"):
        expect(page.locator("main")).to_contain_text(shown)
    fill_in("Withdraw outcome")
    expect(button(page, "Withdraw outcome")).to_have_count(0)
    assert ward.get("patients/edited")["cad"] is None
    button(page, "End pause").click()
    expect(button(page, "Pause")).to_be_visible()
    with page.expect_download() as download:
        fill_in("Export CSV")
    assert download.value.path().read_text().count(",72.0,") == 11
    fill_in("Discharge")
    expect(button(page, "Admit")).to_be_visible()


def test_a_retraction_is_counted_first_takes_its_alerts_mark_and_can_be_undone(ward, signed_in):
    start = now() - 5 * MINUTE
    ward.publish(("mixed-up/vitals", [{"ts": start + at * 1000, "hr": 35 if at < 12 else 70} for at in range(60)]))
    alert = eventually(lambda: ward.alerts(patient="mixed-up", kind="bradycardia")[0]["id"])
    page = signed_in("patients/mixed-up")
    dialog, chart = page.get_by_role("dialog"), page.locator(".plot").first
    expect(chart).to_have_attribute("aria-label", re.compile("35 to 70; .* alert"))
    button(page, "Retract").click()
    dialog.get_by_label("Reason").fill(MARKUP)
    button(dialog, "Count readings").click()
    expect(dialog.get_by_role("heading", name="Retract 60 readings?")).to_be_visible()
    assert not ward.get(f"alerts/{alert}")["retracted"]
    button(dialog, "Retract").click()
    expect(page.locator(".retractions")).to_contain_text(MARKUP)
    expect(chart).to_have_attribute("aria-label", "Heart rate: nothing measured in this period")
    button(page, "Undo").click()
    button(dialog, "Undo").click()
    expect(chart).to_have_attribute("aria-label", re.compile("35 to 70; .* alert"))
    expect(page.locator(".retractions")).to_have_count(0)


def test_acknowledge_all_answers_only_the_alerts_that_a_phone_has_shown(ward, signed_in):
    opened, beside = racing(ward, "several"), report(ward, "several")
    page = signed_in(f"alerts/{opened}", **PHONE)
    other, toast = page.locator(f".beside [data-reason='{beside}']"), page.locator("#toast")
    expect(other).to_have_text("Chest pain reported")
    expect(other).to_be_in_viewport(ratio=1)
    expect(page.locator(".why")).to_contain_text(re.compile(r"Active for \d+ s"))

    page.set_viewport_size({"width": 360, "height": int(other.bounding_box()["y"])})
    button(page, "Acknowledge all").click()
    expect(toast).to_have_text("Acknowledged 1 of 2. Not on the screen: 1 alert.")
    page.set_viewport_size(PHONE["viewport"])

    # With the page's stopwatch halted, the news stays an instant old.
    page.evaluate("() => { const at = performance.now(); performance.now = () => window.later ? at + 2000 : at; }")
    report(ward, "several", "vt")
    expect(other).to_contain_text("Ventricular tachycardia")
    button(page, "Acknowledge all").click()
    expect(toast).to_contain_text("Acknowledged 0 of 1. There is news on Reported event")
    assert not ward.get(f"alerts/{beside}")["acknowledged"]
    page.evaluate("window.later = true")
    button(page, "Acknowledge all").click()
    expect(toast).to_have_text("Acknowledged 1 for several")


def test_news_behind_a_dialog_refuses_its_mute_and_ends_a_verdict(ward, signed_in):
    alert = report(ward, "worse", "palpitations")
    page = signed_in(f"alerts/{alert}")
    button(page, "True alarm").click()
    button(page, "Withdraw verdict").click()
    expect(page.locator(".timeline")).to_contain_text("verdict withdrawn")
    button(page, "False alarm").click()
    expect(button(page, "False alarm")).to_have_attribute("aria-pressed", "true")
    button(page, "Mute").click()
    report(ward, "worse", "icd_shock")
    expect(page.locator(".why")).to_contain_text("Defibrillator shock")
    with page.expect_response("**/mute?revision=*") as refused:
        button(page.get_by_role("dialog"), "Mute").click()
    assert refused.value.status == 409
    expect(page.locator("#toast")).to_contain_text("There is news on this alert")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(button(page, "False alarm")).to_have_attribute("aria-pressed", "false")
    expect(page.locator(".timeline")).to_contain_text("This ended the verdict")
    expect(page.locator(".timeline .paging")).to_have_text(
        ["Sent for paging", "Not called: it is acknowledged", "Sent for paging"]
    )


def test_a_cleared_alert_shows_its_mute_everywhere_and_its_return_on_the_timeline(ward, signed_in):
    start = now() - 80_000

    def send(hr, since, until):
        ward.publish(("hushed/vitals", [{"ts": start + second * 1000, "hr": hr} for second in range(since, until)]))

    send(35, 0, 12)
    send(70, 12, 68)
    alert = eventually(lambda: ward.alerts(patient="hushed", kind="bradycardia", active=False)[0]["id"])
    ward.post(f"alerts/{alert}/mute", {"minutes": 30}).raise_for_status()
    ward.post("patients/hushed/mute", {"minutes": 60}).raise_for_status()
    page = own_view(ward, signed_in, "", "hushed", **PHONE)
    for view, holder in (("", "tbody"), ("", ".strip"), ("patients/hushed", ".identity"), ("alerts", ".listing")):
        go(page, view)
        for tag in (r"[Mm]uted until .*\d", r"Paused until .*\d"):
            expect(page.locator(holder).get_by_text(re.compile(tag)).first).to_be_in_viewport(ratio=1)

    page = signed_in(f"alerts/{alert}")
    button(page, "Unmute").click()
    expect(page.locator("#toast")).to_contain_text("The patient is still paused")
    button(page, "End pause").click()
    expect(page.locator(".title")).not_to_contain_text("until")
    send(35, 68, 80)
    steps = ["Raised", "Muted until", "Patient paused", "Unmuted", "Pause ended", "Came back"]
    expect(page.locator(".timeline strong")).to_contain_text(steps)


def test_the_strip_keeps_a_high_alert_in_sight_beside_what_waits_for_an_answer(ward, signed_in):
    high, medium = report(ward, "grave"), report(ward, "mild", "palpitations")
    start = now() - 80_000
    ward.publish(("over/vitals", [{"ts": start + at * 1000, "hr": 35 if at < 12 else 70} for at in range(80)]))
    over = eventually(lambda: ward.alerts(patient="over", kind="bradycardia", active=False)[0]["id"])
    page = own_view(ward, signed_in, "", "grave", "mild", "over")
    shown = page.locator(".strip.high .gravest strong")
    for answered, then in ((high, ["grave"]), (over, ["over", "grave"]), (medium, ["grave", "mild"])):
        expect(shown).to_have_text(then)
        ward.post(f"alerts/{answered}/ack").raise_for_status()
    expect(shown).to_have_text(["grave"])
    expect(page.locator(".strip")).to_contain_text("Acknowledged, still active")


def test_inferred_exercise_is_marked_and_a_limit_that_adds_nothing_is_neither_drawn_nor_taken(ward, signed_in):
    ward.post("patients", {"id": "runner", "profile": "home"}).raise_for_status()
    start = now() - 20 * MINUTE
    climb = [{"ts": start + at * 5000, "hr": min(150, max(70, 70 + (at - 120) * 2))} for at in range(240)]
    ward.publish(("runner/vitals", climb))
    eventually(lambda: any(ward.get("patients/runner/series", fields="exercise")["exercise"]))
    page = signed_in()
    page.evaluate("""() => {
        window.written = [];
        CanvasRenderingContext2D.prototype.fillText = (text) => written.push(String(text));
    }""")
    go(page, "patients/runner")
    expect(page.get_by_role("img", name=re.compile("Heart rate: .*inferred exercise"))).to_be_visible()
    assert {text for text in page.evaluate("written") if text.startswith("< 40")} == {"< 40 !!!"}

    button(page, "Limits").click()
    expect(page.get_by_label("Weight gained in 7 days")).to_have_attribute("placeholder", "2.3 (default)")
    page.locator("[name='hr.below.medium']").fill("30")
    button(page, "Save").click()
    expect(page.locator("dialog .fault")).to_contain_text("beyond “Heart rate below” (high) at 40")
    page.locator("[name='hr.below.medium']").fill("50")
    button(page, "Save").click()
    eventually(lambda: "< 50 !!" in page.evaluate("written"))


def test_charts_refetch_as_they_zoom_and_a_pause_in_the_readings_stays_a_gap(ward, signed_in):
    report(ward, "zoomed")
    page = signed_in("patients/zoomed")
    expect(page.locator(".caption")).to_contain_text("means of 10 s")
    box = page.locator(".u-over").first.bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 130, box["y"] + 20, steps=3)
    page.mouse.up()
    expect(page.locator(".caption")).to_contain_text("means of 1 s")
    button(page, "4 wk").click()
    expect(page.locator(".caption")).to_contain_text("means of 2 h")

    measured = [0, 3, 6, 9, 30, 33, 36, 39]
    table = {"ts": list(range(40)), "hr": [70 if ts in measured else None for ts in range(40)]}
    joined = """async table => {
        const { trace, stretches } = await import("./page/traces.js");
        return stretches(trace(table, "hr", { longest: 100, every: 1 }).measured);
    }"""
    assert page.evaluate(joined, table) == [measured[:4], measured[4:]]


def test_every_view_fits_a_phone_and_a_viewer_is_offered_no_action(ward, signed_in):
    alert = report(ward, "pocket")
    viewer = ward.post("users", {"name": "wall", "role": "viewer", "patients": ["pocket"]}).json()["token"]
    page = signed_in(**PHONE)
    views = {"": "tr[data-row]", "patients/pocket": "canvas", "alerts": "li.alert", f"alerts/{alert}": ".timeline"}
    for view, loaded in (views | {"models": ".quality"}).items():
        go(page, view)
        expect(page.locator(loaded).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"], view

    page = signed_in("patients/pocket", viewer)
    expect(page.locator("li.alert")).not_to_have_count(0)
    assert page.locator(".identity button, .open-alerts button").all_inner_texts() == ["Export CSV"]
    ward.http.delete("/api/v1/users/wall/token").raise_for_status()
    expect(page.get_by_label("Access token")).to_be_visible()


def test_old_numbers_a_lost_connection_and_a_frozen_broker_never_look_live(ward, signed_in):
    ward.publish(("old/vitals", {"ts": now() - 10 * MINUTE, "hr": 64}), ("fresh/vitals", {"ts": now(), "hr": 65}))
    ward.publish(("old/vitals", {"ts": now(), "battery": 80}))
    eventually(lambda: ward.get("patients/old")["latest"]["battery"])
    page = signed_in()
    expect(row(page, "old").locator(".age")).to_have_text("10 min ago")
    expect(row(page, "old").locator(".reading.old").first).to_have_text("6410 min ago")
    number, strip = row(page, "fresh").locator(".number").first, page.locator(".strip")
    expect(number).to_have_css("text-decoration-line", "none")

    page.route("**/api/**", lambda request: request.abort())
    expect(strip).to_contain_text("Connection lost")
    expect(number).to_have_css("text-decoration-line", "line-through")
    page.unroute_all()
    expect(page.locator(".link")).to_have_text("Live")
    ward.broker.process.send_signal(signal.SIGSTOP)
    try:
        expect(strip).to_contain_text("Monitoring interrupted", timeout=15_000)
        expect(page.locator(".link")).to_have_text("Not live")
        expect(number).to_have_css("text-decoration-line", "line-through")
    finally:
        ward.broker.process.send_signal(signal.SIGCONT)
    expect(number).to_have_css("text-decoration-line", "none")


# Last, because it crowds the shared ward.
def test_of_a_thousand_patients_the_urgent_one_is_on_the_first_page_and_any_can_be_found(ward, signed_in):
    ward.publish(*[(f"many-{number:04}/vitals", CALM | {"ts": now()}) for number in range(1000)])
    eventually(lambda: ward.get("ward")["patients"] >= 1000)
    page = signed_in()
    expect(page.locator("tr[data-row]")).to_have_count(50)
    report(ward, "many-0999")
    expect(row(page, "many-0999")).to_contain_text("Reported event")
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("51–100")
    page.get_by_label("Search patients").fill("many-0777")
    expect(page.locator("tr[data-row] th a")).to_have_text(["many-0777"])


def test_a_vitals_chart_label_and_decimals_come_from_the_vocabulary(ward, signed_in):
    def with_a_battery_chart(route):
        vocabulary = route.fetch().json()
        (battery,) = (vital for vital in vocabulary["vitals"] if vital["name"] == "battery")
        battery |= {"short_label": "Charge", "decimals": 2, "chart": {"least_span": 20, "height": 96}}
        route.fulfill(json=vocabulary)

    ward.publish(("charged/vitals", CALM | {"battery": 61.25}))
    eventually(lambda: ward.get("patients/charged/series")["battery"])
    page = signed_in("patients/charged")
    page.route("**/vocabulary", with_a_battery_chart)
    page.reload()
    expect(page.get_by_role("img", name="Charge: 61.25")).to_be_visible()
    expect(page.get_by_text("61.25 %")).to_be_visible()
