"""The page as nurses and physicians meet it: details, history, Back, faults in their words, and a phone."""

import ast
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from browsing import PHONE, button, go
from live import eventually, now
from playwright.sync_api import expect

DAY = 86_400_000
PAGERS = "2 of the destinations for pages are failing or disabled"
BROKER = "cannot reach the MQTT broker at broker:1883 (refused); start it or set PULSEWARD_MQTT_URL"
INFLUX = "cannot reach InfluxDB at http://influx:8086 (refused); start it or set PULSEWARD_INFLUX_URL"
CUT_OFF = """element => {
    const box = element.getBoundingClientRect();
    for (let around = element; around; around = around.parentElement) {
        const { left, right, top, bottom } = around.getBoundingClientRect();
        const isOutside = box.left < left - 1 || box.right > right + 1 || box.top < top - 1 || box.bottom > bottom + 1;
        if (isOutside && getComputedStyle(around).overflow !== "visible") return true;
    }
    return element.scrollWidth > element.clientWidth + 1 || box.right > innerWidth;
}"""


@pytest.fixture(scope="module")
def tokens(ward):
    roles = {"day-nurse": "nurse", "night-physician-on-call": "physician"}
    return {role: ward.post("users", {"name": name, "role": role}).json()["token"] for name, role in roles.items()}


def report(ward, patient, event="chest_pain", ts=None):
    ward.post(f"patients/{patient}/readings", {"ts": ts or now(), "event": event}).raise_for_status()
    return eventually(lambda: ward.alerts(patient=patient, kind="event")[0]["id"])


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def pretend_problems(page, *problems):
    page.route("**/healthz", lambda route: route.fulfill(json={"status": "degraded", "problems": problems}))


# First, while the ward is empty.
def test_an_empty_ward_leads_its_admin_to_the_set_up_and_the_other_views_wait_under_more(signed_in, tokens):
    page = signed_in()
    link(page, "Set up the programme").click()
    expect(page).to_have_url(re.compile("#/admin"))
    everyones = ["Ward", "Alerts", "Worklist", "Handover", "Reports", "Models"]
    for window, views in ((page, [*everyones, "Admin"]), (signed_in("", tokens["nurse"], **PHONE), everyones)):
        shown = window.get_by_role("navigation", name="Views").get_by_role("link")
        expect(shown).to_have_text(views[:2])
        button(window, "More").click()
        expect(shown).to_have_text(views)
        link(window, "Models").click()
        expect(window.get_by_role("heading", name="Models")).to_be_visible()
        expect(shown).to_have_count(2)


def test_a_nurse_enrols_what_the_form_shows_and_is_offered_nothing_that_would_be_refused(ward, signed_in, tokens):
    page = signed_in("", tokens["nurse"], timezone_id="UTC")
    ward.http.patch("/api/v1/settings", json={"default_profile": "home"}).raise_for_status()
    dialog, back = page.get_by_role("dialog"), (datetime.now(UTC) + timedelta(days=9)).date().isoformat()
    button(page, "Enrol patient").click()
    expect(dialog.get_by_label("Profile")).to_have_value("home")
    dialog.locator("[name=id]").fill("planned")
    dialog.get_by_label("Profile").select_option("Ward")
    dialog.get_by_label("Dry weight").fill("71.5")
    dialog.get_by_label("Away until").fill(back)
    dialog.locator("[name='expect.weight']").select_option("Every day")
    dialog.get_by_label("Blood pressure").select_option("Twice a day")
    button(dialog, "Enrol").click()
    plan = page.locator(".card", has_text="Monitoring plan")
    expect(plan.locator("dd")).to_have_text(["71.5 kg", "Every day", "Twice a day", re.compile("until .* 23:59")])
    saved = ward.get("patients/planned")
    ward.http.patch("/api/v1/settings", json={"default_profile": "ward"}).raise_for_status()
    assert (saved["profile"], saved["away_until"][:16]) == ("ward", f"{back}T23:59")
    assert saved["expect"] == {"weight": 86_400, "sbp": 43_200, "dbp": 43_200}

    ward.http.patch("/api/v1/patients/planned", json={"expect": saved["expect"] | {"hr": "90m"}}).raise_for_status()
    expect(plan).to_contain_text("Every 90 minutes")
    button(page, "Details").click()
    dialog.get_by_label("Blood pressure").select_option("At its usual pace")
    dialog.get_by_label("Away until").fill("")
    button(dialog, "Save").click()
    expect(plan.locator("dd")).to_have_count(3)
    saved = ward.get("patients/planned")
    assert (saved["expect"], saved["away_until"]) == ({"weight": 86_400, "hr": 5400}, None)

    ward.post("patients/planned/readings", {"ts": (at := now() - 5000), "hr": 70}).raise_for_status()
    eventually(lambda: ward.get("patients/planned/series")["hr"])
    ward.post("patients/planned/retractions", {"from": at - 1, "to": at + 1, "reason": "Mixed up"}).raise_for_status()
    expect(page.locator(".retractions")).to_be_visible()
    assert page.locator(".identity button, .cards button").all_inner_texts() == [
        "Details",
        "Pause",
        "Export CSV",
        "Lend a device",
    ]
    expect(link(page, "Summary")).to_have_attribute("href", "#/summary/planned")


def test_signing_out_falls_into_no_other_account(ward, window, tokens):
    address = f"http://127.0.0.1:{ward.port}/"
    first = window(address)
    first.get_by_label("Access token").fill(ward.token)
    first.get_by_label("Stay signed in").check()
    button(first, "Sign in").click()
    expect(button(first, "Sign out")).to_be_visible()
    second = first.context.new_page()
    second.goto(f"{address}#token={tokens['nurse']}")
    expect(second.locator(".bar > .account")).to_contain_text("day-nurse")
    button(second, "Sign out").click()
    expect(second.get_by_label("Access token")).to_be_visible()
    second.reload(wait_until="networkidle")
    expect(second.get_by_label("Access token")).to_be_visible()
    assert second.evaluate("localStorage.getItem('pulseward.token')") is None
    expect(button(first, "Sign out")).to_be_visible()


def test_history_is_filtered_and_filters_and_a_comment_outlast_leaving(ward, signed_in):
    ward.post("patients", {"id": "storied", "name": "Patient 12", "expect": {"hr": 0}}).raise_for_status()
    then = datetime.fromtimestamp((began := now() - 3 * DAY) / 1000, UTC)
    old = report(ward, "storied", "palpitations", began)
    ward.post("patients/storied/readings", [{"ts": now() - ago * 1000, "hr": 35} for ago in range(15, -1, -1)])
    eventually(lambda: ward.alerts(patient="storied", kind="bradycardia"))
    report(ward, "another")
    page = signed_in("patients/storied", timezone_id="UTC")
    link(page, "Alert history").click()
    rows = page.locator(".listing li.alert")
    expect(page.locator(".filters")).to_contain_text("Alerts of Patient 12")
    expect(rows.filter(has_text="Bradycardia")).to_have_count(1)
    expect(rows.filter(has_not_text="Patient 12")).to_have_count(0)
    page.get_by_text("Filter by patient").click()
    page.get_by_label("To", exact=True).fill(then.date().isoformat())
    expect(rows.locator("time")).to_have_text([re.compile(rf"^{then.day} {then:%b}.* {then:%H:%M}$")])
    page.get_by_label("From", exact=True).fill("2098-01-01")
    expect(page.locator(".listing .fault")).to_have_text("“From” is after “To”.")
    button(page, "Clear filters").click()
    page.get_by_label("Kind").select_option("Reported event")
    expect(rows).to_have_count(2)
    page.get_by_role("searchbox", name="Patient").fill("patient 12")
    button(page, "Patient 12 · storied").click()
    expect(rows).to_have_count(1)

    page.locator(f"li[data-row='{old}'] a").click()
    page.get_by_label("Comment").fill("Rang the pat")
    page.locator(".subject a").click()
    expect(page.get_by_role("heading", name="Patient 12")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Comment")).to_have_value("Rang the pat")
    expect(page.get_by_label("Kind")).to_have_value("event")
    expect(rows).to_have_count(1)
    page.get_by_label("Comment").press("Enter")
    expect(page.get_by_label("Comment")).to_have_value("")
    page.reload()
    expect(page.locator(".timeline")).to_contain_text("Rang the pat")
    expect(page.get_by_label("Comment")).to_have_value("")


def test_a_pressure_that_is_no_pair_is_shown_and_counts_do_not_look_live_in_an_outage(ward, signed_in):
    ward.post("patients/lone/readings", {"ts": now(), "dbp": 78})
    ward.post("patients/apart/readings", [{"ts": now() - 9000, "sbp": 131, "dbp": 70}, {"ts": now(), "dbp": 84}])
    page = signed_in()
    for patient, shown in (("lone", ["–/78"]), ("apart", ["131/–", "–/84"])):
        expect(page.locator(f"tr[data-row={patient}] [data-label=BP] .number")).to_have_text(shown)
    page.route("**/api/**", lambda request: request.abort())
    for count in (*page.locator(".count b").all(), page.locator(".counter")):
        expect(count).to_have_css("text-decoration-line", "line-through")


def test_only_an_admin_is_told_the_remedy(ward, signed_in, tokens):
    alert = report(ward, "told")

    def as_an_outage(route):
        found, reason = route.fetch().json(), f"Pulseward cannot watch its patients: {BROKER}"
        for each in found.get("items", [found]):
            each["reason"] = reason
        route.fulfill(json=found | {"kind": "system"})

    for token, (of_history, of_readings) in (
        (tokens["physician"], ("but alerts still work. Tell an admin", "are not coming in. Tell an admin")),
        (ward.token, ("PULSEWARD_INFLUX_URL", "PULSEWARD_MQTT_URL")),
    ):
        page = signed_in("", token)
        pretend_problems(page, INFLUX)
        page.route("**/series?*", lambda route: route.fulfill(status=503, json={"detail": INFLUX}))
        page.route(re.compile(f"/alerts/{alert}(/timeline)?$"), as_an_outage)
        go(page, "patients/told")
        for holder in (".caption", ".problems"):
            expect(page.locator(holder)).to_contain_text(of_history)
        go(page, f"alerts/{alert}")
        for holder in (".why", ".timeline"):
            expect(page.locator(holder)).to_contain_text(of_readings)
        assert ("PULSEWARD_" in page.content()) == (token == ward.token)
        page.unroute_all(behavior="ignoreErrors")


def test_no_message_of_the_service_hands_a_physician_a_setting_or_a_command(signed_in, tokens):
    root, technical = Path(__file__).parents[2], re.compile("PULSEWARD_|`pulseward ")
    files = [
        file for folder in ("api", "ingest", "models", "service", "store") for file in (root / folder).rglob("*.py")
    ]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    messages = list(filter(technical.search, (ast.unparse(node) for node in nodes if isinstance(node, ast.JoinedStr))))
    explain = """async messages => {
        const { explained, explainedReason } = await import("./page/meanings.js");
        return messages.flatMap((message) => [explained(message), explainedReason(`It is wrong: ${message}`)]);
    }"""
    said = signed_in("", tokens["physician"]).evaluate(explain, messages)
    assert len(said) > 20
    assert [each for each in said if technical.search(each) or not each.endswith("Tell an admin")] == []


def test_on_a_phone_nothing_that_warns_or_names_is_cut_off(ward, signed_in, tokens):
    patients = {"hidden-a": "vf", "hidden-b": "palpitations"}
    for patient in patients:
        ward.post("patients", {"id": patient, "name": "Patient with quite a long name", "bed": "12"})
    high, _ = (report(ward, patient, event) for patient, event in patients.items())
    ward.post(f"alerts/{high}/mute", {"minutes": 480}).raise_for_status()
    ward.post("patients/hidden-a/mute", {"minutes": 470}).raise_for_status()
    ward.http.post(f"/api/v1/alerts/{high}/ack", headers={"Authorization": f"Bearer {tokens['physician']}"})
    viewer = ward.post("users", {"name": "wall", "role": "viewer", "patients": list(patients)}).json()["token"]
    page = signed_in("", viewer, **PHONE)
    pretend_problems(page, PAGERS, INFLUX)
    for view, holder, text in (
        ("", "body", "Some pagers are failing"),
        ("", ".strip", "Paused until"),
        ("", "tbody", "Paused until"),
        ("alerts", ".listing", "Paused until"),
        ("alerts", ".listing", "acknowledged by night-physician-on-call"),
        ("patients/hidden-a", ".open-alerts", "acknowledged by night-physician-on-call"),
    ):
        go(page, view)
        assert not page.locator(holder).get_by_text(text).evaluate(CUT_OFF), (view, text)
    button(page, "More").tap()
    expect(button(page, "Sign out")).to_be_in_viewport(ratio=1)


def test_on_a_phone_the_ward_shortens_a_patients_team_before_their_name(ward, signed_in):
    ward.post("patients", {"id": "at-home-with-a-long-id", "name": "Home patient 21", "profile": "home"})
    assert not link(signed_in(**PHONE), "Home patient 21").evaluate(CUT_OFF)


# Last, because it crowds the ward.
def test_back_finds_the_wards_search_page_and_scroll_position(ward, signed_in):
    ward.publish(*[(f"crowd-{number:03}/vitals", {"weight": 70}) for number in range(100)])
    eventually(lambda: len(ward.get("patients", q="crowd")["items"]) == 100)
    page = signed_in()
    page.get_by_label("Search patients").fill("crowd")
    expect(page.locator("tr[data-row]").first).to_contain_text("crowd-")
    button(page, "Next").click()
    expect(page.locator(".pager")).to_contain_text("51")
    target = page.locator("tr[data-row] a").nth(30)
    target.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    target.click()
    expect(link(page, "Alert history")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.locator(".pager")).to_contain_text("51")
        expect(page.get_by_label("Search patients")).to_have_value("crowd")
        assert page.evaluate("scrollY") == scrolled > 500
    link(page, "Ward").click()
    expect(page.get_by_label("Search patients")).to_have_value("")
    assert page.evaluate("scrollY") == 0
