"""Sends one page to one destination: a signed webhook, or email, chat or a pager through Apprise."""

import base64
import ipaddress
import logging
import secrets
from collections.abc import Collection
from contextlib import suppress
from enum import StrEnum
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec
import urllib3
from standardwebhooks.webhooks import Webhook

from pulseward.alerts.alert import SYSTEM, Alert, Change, Priority
from pulseward.core import clock
from pulseward.core.errors import UserError

TIMEOUT = 15
_http = urllib3.PoolManager(num_pools=100, timeout=urllib3.Timeout(total=TIMEOUT, connect=5), retries=False)


class Status(StrEnum):
    SENDING = "sending"
    DELIVERED = "delivered"
    FAILED = "failed"
    OBSOLETE = "obsolete"


class Destination(msgspec.Struct, kw_only=True):
    """A user's, a team's or, with neither, the whole site's."""

    id: int = 0
    name: str
    kind: Literal["webhook", "apprise"]
    url: str
    secret: str | None = None
    user: str | None = None
    team: str | None = None
    min_priority: Priority = Priority.MEDIUM
    clinical_values: bool = False
    enabled: bool = True

    def wants(self, priority: Priority, team: str | None, called: Collection[str]) -> bool:
        """A team's destination also hears of patients who have no team, as its physicians do."""
        concerned = self.user in called if self.user else self.team is None or team in (self.team, None)
        return concerned and priority.rank >= self.min_priority.rank


class Page(msgspec.Struct):
    change: Change
    ts: int
    alert: Alert
    others: list[Alert] = []
    """The other alerts that it is about, and then the patient's other active ones."""
    bed: str | None = None
    priority: Priority | None = None
    """Of the gravest news in it, if that is not its alert's."""


class Attempt(msgspec.Struct):
    ts: int
    outcome: str


class Receipt(NamedTuple):
    delivered: bool
    outcome: str
    """Never the URL, which may hold a password."""
    gone: bool = False
    retry_after: float = 0


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def check_url(kind: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        host = urllib3.util.parse_url(url).host if kind == "webhook" else parts.hostname
        usable = parts.scheme in ("http", "https") and host if kind == "webhook" else _apprise(url)
    except (ValueError, TypeError):
        usable = None
    if not usable:
        raise UserError(
            "the URL must be http or https" if kind == "webhook" else "the URL is not one that Apprise knows"
        )
    try:
        is_link_local = ipaddress.ip_address((host or "").strip("[]")).is_link_local
    except ValueError:
        return
    if is_link_local:
        raise UserError("the URL has a link-local address, where no receiver lives")


def send(destination: Destination, message_id: str, page: Page | None, public_url: str) -> Receipt:
    """With no page, a test message."""
    link = f"{public_url}/#/alerts/{page.alert.id}" if page else public_url
    if destination.kind == "webhook":
        return _post(destination, message_id, _document(page, link, destination.clinical_values))
    title, body = _words(page, link, destination.clinical_values)
    sent = _apprise(destination.url).notify(body, title, "failure" if page else "info", body_format="text")
    return Receipt(bool(sent), "sent" if sent else "the service did not take it; check its address and login")


def _post(destination: Destination, message_id: str, document: dict[str, Any]) -> Receipt:
    body, now = msgspec.json.encode(document), clock.now()
    signature = Webhook(destination.secret or "").sign(message_id, clock.as_datetime(now), body.decode())
    headers = {"webhook-id": message_id, "webhook-timestamp": str(now // 1000), "webhook-signature": signature}
    headers |= {"Content-Type": "application/json"}
    if login := urllib3.util.parse_url(destination.url).auth:
        headers |= urllib3.make_headers(basic_auth=unquote(login))
    try:
        reply = _http.request(
            "POST", destination.url, body=body, headers=headers, redirect=False, preload_content=False
        )
    except urllib3.exceptions.HTTPError as error:
        return Receipt(False, f"no answer ({type(error).__name__})")
    reply.close()
    taken, rest = 200 <= reply.status < 300, 0.0
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        rest = 0 if taken else urllib3.Retry().get_retry_after(reply) or 0
    return Receipt(taken, f"HTTP {reply.status}", reply.status == 410, rest)


def _document(page: Page | None, link: str, clinical_values: bool) -> dict[str, Any]:
    if page is None:
        return {"type": "test", "timestamp": clock.iso(clock.now()), "data": {"link": link}}

    def shown(alert: Alert) -> dict[str, Any]:
        facts = {
            name: getattr(alert, name)
            for name in ("id", "kind", "priority", "active", "acknowledged", "reason", "late")
        }
        return facts | {
            "patient": None if alert.patient == SYSTEM else alert.patient,
            "onset_ts": clock.iso(alert.onset_ts),
            "raised_ts": clock.iso(alert.raised_ts),
        }

    data = {"id": page.alert.id, "escalation": page.alert.escalation, "link": link}
    if clinical_values:
        data |= shown(page.alert) | {"bed": page.bed, "also_active": [shown(other) for other in page.others]}
    data["priority"] = page.priority or page.alert.priority
    return {"type": f"alert.{page.change}", "timestamp": clock.iso(page.ts), "data": data}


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
