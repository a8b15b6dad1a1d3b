"""What every kind of destination must do."""

from contextlib import closing

import pytest
from local_servers import free_port
from receivers import Receiver

from pulseward.alerts.alert import Alert, Change, Priority
from pulseward.alerts.delivery.destination import Destination, Page
from pulseward.alerts.delivery.sending import KINDS, check_url, new_secret, send
from pulseward.core.errors import UserError

TS = 1_772_359_200_000
PAGE = Page(Change.RAISED, TS, Alert("a1", "bed-7", "tachycardia", Priority.HIGH, "Heart rate reached 171", TS, TS))
pytestmark = pytest.mark.parametrize("kind", KINDS)


def sent(kind, address, page=PAGE, **options):
    url = KINDS[kind].EXAMPLE_URL.format(address=f"user:hunter2@{address}")
    check_url(kind, url)
    secret = new_secret() if KINDS[kind].IS_OWN else None
    return send(Destination(name="pager", kind=kind, url=url, secret=secret, **options), "m1", page, "http://ward")


@pytest.mark.parametrize("clinical_values", [False, True])
def test_a_page_links_to_its_alert_and_names_the_patient_only_if_allowed(kind, clinical_values):
    with closing(Receiver(200)) as receiver:
        assert sent(kind, receiver.address, clinical_values=clinical_values).delivered
        ((_, body),) = receiver.requests
    assert b"http://ward/#/alerts/a1" in body and b"high" in body
    assert (b"bed-7" in body, b"Heart rate" in body) == (clinical_values, clinical_values)


def test_a_test_message_needs_no_alert(kind):
    with closing(Receiver(200)) as receiver:
        assert (sent(kind, receiver.address, None).delivered, len(receiver.requests)) == (True, 1)


def test_a_failure_is_a_receipt_that_keeps_the_url_secret(kind):
    with closing(Receiver(500)) as receiver:
        receipts = [sent(kind, address) for address in (receiver.address, f"127.0.0.1:{free_port()}")]
    assert [(each.delivered, "hunter2" in each.outcome) for each in receipts] == [(False, False)] * 2
    assert not any(each.outcome.startswith("could not be sent (") for each in receipts), "the kind raised"


def test_a_fault_in_the_kind_itself_is_a_receipt_too(kind, monkeypatch):
    monkeypatch.setattr(KINDS[kind], "send", lambda destination, *_: int(destination.url))
    receipt = sent(kind, "127.0.0.1:1")
    assert (receipt.delivered, receipt.outcome) == (False, "could not be sent (ValueError)")


@pytest.mark.parametrize("url", ["pager", "nosuch://host", "http://[", "://"])
def test_a_url_that_it_cannot_use_is_refused(kind, url):
    with pytest.raises(UserError, match="the URL"):
        check_url(kind, url)
