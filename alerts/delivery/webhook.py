"""A page as a signed JSON document, in the form of Standard Webhooks."""

from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import urllib3
from standardwebhooks.webhooks import Webhook

from pulseward.alerts.alert import SYSTEM, Alert
from pulseward.alerts.delivery.destination import TIMEOUT, Destination, Page, Receipt
from pulseward.core import clock
from pulseward.core.errors import UserError

EXAMPLE_URL = "http://{address}/pages"
IS_OWN = True

_http = urllib3.PoolManager(num_pools=100, timeout=urllib3.Timeout(total=TIMEOUT, connect=5), retries=False)


def host_of(url: str) -> str | None:
    with suppress(ValueError):
        if urlsplit(url).scheme in ("http", "https") and (host := urllib3.util.parse_url(url).host):
            return host
    raise UserError("the URL must be http or https")


def send(destination: Destination, message_id: str, page: Page | None, link: str) -> Receipt:
    body, now = msgspec.json.encode(_document(page, link, destination.clinical_values)), clock.now()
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
