"""A page in words, by email, chat or pager, through Apprise."""

import logging
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pulseward.alerts.alert import SYSTEM, Change
from pulseward.alerts.delivery.destination import Destination, Page, Receipt
from pulseward.core import clock
from pulseward.core.errors import UserError

EXAMPLE_URL = "json://{address}/pages"
IS_OWN = False


def host_of(url: str) -> str | None:
    with suppress(ValueError, TypeError):
        host = urlsplit(url).hostname
        if _apprise(url):
            return host
    raise UserError("the URL is not one that Apprise knows")


def send(destination: Destination, message_id: str, page: Page | None, link: str) -> Receipt:
    title, body = _words(page, link, destination.clinical_values)
    sent = _apprise(destination.url).notify(body, title, "failure" if page else "info", body_format="text")
    return Receipt(bool(sent), "sent" if sent else "the service did not take it; check its address and login")


def _words(page: Page | None, link: str, clinical_values: bool) -> tuple[str, str]:
    if page is None:
        return "Pulseward: test message", f"This destination works. {link}"
    again = {Change.ESCALATED: ", escalated", Change.REMINDED: ", unanswered", Change.WORSENED: ", worse"}
    title = f"Pulseward: {page.priority or page.alert.priority} priority alert{again.get(page.change, '')}"
    if page.alert.patient == SYSTEM:
        return title, f"Monitoring {'is' if page.alert.active else 'was'} interrupted. {link}"
    if not clinical_values:
        return title, link
    if page.change in (Change.ESCALATED, Change.REMINDED):
        title += f" after {clock.spoken(max(0, page.ts - page.alert.onset_ts))}"
    lines = [
        " ".join(filter(None, [page.alert.patient, page.bed])),
        *(each.reason for each in (page.alert, *page.others)),
        link,
    ]
    return title, "\n".join(lines)


def _apprise(url: str) -> Any:
    """False if it knows no such URL."""
    import apprise

    # Its log lines may quote the URL.
    logging.getLogger("apprise").setLevel(logging.CRITICAL)
    return apprise.Apprise(url)
