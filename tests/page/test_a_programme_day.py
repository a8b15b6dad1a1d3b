"""From an empty service and one admin's token, a programme is set up and run through a day, in the browser alone."""

from contextlib import closing

import httpx
import pytest
from aiosmtpd.controller import Controller
from browsing import PHONE, assert_accessible, button, go
from live import eventually, now
from local_servers import free_port
from playwright.sync_api import expect
from receivers import Receiver

from pulseward.core.clock import DAY, iso

LIST = "Heart failure clinic\nMRN;Name;Team;Dry weight (kg);Expect\n0012;Patient 12;Heart failure;70,5;weight daily\n"


@pytest.fixture
def mail():
    class Inbox(list):
        async def handle_DATA(self, _server, _session, envelope):
            self.append(envelope)
            return "250 OK"

    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    inbox.port = server.port
    yield inbox
    server.stop()


def fill(page, opener, submit, **fields):
    """Fields by the start of their labels, with _ for a space."""
    button(page, opener).click()
    dialog = page.get_by_role("dialog").last
    for label, value in fields.items():
        field = dialog.locator("label", has_text=label.replace("_", " ")).first.locator("input, select")
        kind = field.evaluate("field => field.type")
        field.select_option(value) if kind == "select-one" else field.check() if value is True else field.fill(value)
    assert_accessible(page)
    button(dialog, submit).click()


def secret(page, label):
    value = page.get_by_role("textbox", name=label).input_value()
    assert_accessible(page)
    button(page, "Done").click()
    return value


def more(page, view):
    button(page, "More").click()
    page.get_by_role("link", name=view).click()


@pytest.mark.timeout(300)
def test_a_programme_is_set_up_and_run_with_no_terminal(ward, signed_in, window, mail):
    def step(title):
        admin.get_by_role("link", name="Getting started").click()
        expect(admin.locator(".guide li", has_text=title)).to_contain_text("Next")
        admin.get_by_role("link", name=title).click()

    admin, links = signed_in(timezone_id="UTC"), {}
    admin.get_by_role("link", name="Set up the programme").click()
    step("Describe the site")
    fill(admin, "Edit: Site", "Save", Time_zone="Europe/Berlin", New_patients="home")
    expect(admin.get_by_text("At home", exact=True)).to_be_visible()
    fill(admin, "Edit: Home limits", "Save", Heart_rate_above="150")
    expect(admin.get_by_text("150 usually 140")).to_be_visible()

    step("Add your nurses")
    for name, role in (("day-nurse", "nurse"), ("on-call", "physician")):
        fill(admin, "Add user", "Add", Name=name, Role=role)
        links[name] = secret(admin, "Link")

    step("Form teams")
    fill(admin, "Add a team", "Save", Name="Heart failure", **{"day-nurse": True, "on-call": True})
    admin.get_by_role("button", name="Heart failure").click()
    fill(admin, "Add cover", "Save", Who="on-call", From=iso(now() - DAY)[:16], Until=iso(now() + DAY)[:16])

    with closing(Receiver(500, 204)) as desk:
        step("Add pagers")
        server = {"Mail_server": "127.0.0.1", "Port": str(mail.port), "Encryption": "insecure"}
        addresses = {"To": "on+call@example.org", "From": "ward@example.org"}
        fill(admin, "Add email", "Add", Name="Mail", Pages_of="on-call", **addresses, **server)
        button(admin, "Send test: Mail").click()
        expect(admin.get_by_text("The test was delivered.")).to_be_visible()
        assert mail.pop().rcpt_tos == ["on+call@example.org"]
        admin.get_by_role("link", name="Getting started").click()
        expect(admin.get_by_text("No pager reaches day-nurse.")).to_be_visible()
        admin.get_by_role("link", name="Pagers", exact=True).click()
        fill(admin, "Add webhook", "Add", Name="Desk", Pages_of="day-nurse", Address=f"http://{desk.address}")
        secret(admin, "Secret")
        button(admin, "Send test: Desk").click()
        expect(admin.get_by_text("The test failed")).to_be_visible()

        step("Import your patients")
        chosen = {"name": "list.csv", "mimeType": "text/csv", "buffer": LIST.encode()}
        admin.get_by_label("Choose a file").set_input_files(chosen)
        button(admin, "Import 1 patient").click()
        expect(admin.get_by_role("heading", name="Imported list.csv")).to_be_visible()

        more(admin, "Admin")
        step("Add devices")
        fill(admin, "Add a device", "Add", Name="kit-1")
        address, token = admin.get_by_role("textbox", name="Web address").input_value(), secret(admin, "Secret")
        admin.get_by_role("link", name="Getting started").click()
        expect(admin.get_by_role("heading", name="Your programme is set up")).to_be_visible()

        nurse = window(links["day-nurse"], timezone_id="UTC")
        nurse.get_by_role("link", name="Patient 12").click()
        fill(nurse, "Lend a device", "Lend", Device="kit-1", From=iso(now() - 9 * DAY)[:16])
        expect(nurse.get_by_role("region", name="Devices")).to_contain_text("kit-1")
        week = [{"ts": now() - (7 - day) * DAY, "weight": 71 + 0.3 * day, "battery": 80} for day in range(8)]
        httpx.post(address, json=week, headers={"Authorization": f"Bearer {token}"}, trust_env=False).raise_for_status()

        eventually(lambda: mail)
        assert len(desk.requests) == 1

    physician = window(links["on-call"], **PHONE)
    physician.locator(".gravest").click()
    expect(physician.locator(".detail")).to_contain_text("dry weight")
    physician.locator(".detail button.acknowledge").click()
    expect(physician.get_by_text("No unacknowledged alerts").or_(physician.get_by_text("still active"))).to_be_visible()

    more(nurse, "Worklist")
    expect(nurse.locator("li[data-row='0012']")).to_contain_text("dry weight")
    fill(nurse, "Reviewed", "Reviewed", Note="Diuretic doubled")
    expect(nurse.get_by_role("button", name="Reviewed (1)")).to_be_visible()
    more(physician, "Handover")
    fill(physician, "Accept handover", "Accept")
    expect(physician.get_by_text("Accepted by on-call")).to_be_visible()
    go(physician, "summary/0012")
    expect(physician.get_by_text("70.5").first).to_be_visible()
    more(admin, "Reports")
    expect(admin.get_by_role("row", name="Weight gain").first).to_be_visible()

    for page in (admin, signed_in(**PHONE)):
        for screen, shown in (
            ("start", "is set up"),
            ("site", "Europe/Berlin"),
            ("users", "day-nurse"),
            ("pagers", "Last page delivered"),
            ("audit?user=day-nurse", "Diuretic doubled"),
        ):
            go(page, f"admin/{screen}")
            expect(page.get_by_text(shown)).to_be_visible()
            assert_accessible(page)
