"""Sends one page to one destination, of whichever kind."""

import base64
import ipaddress
import secrets

from pulseward.alerts.delivery import apprise, webhook
from pulseward.alerts.delivery.destination import Destination, Kind, Page, Receipt
from pulseward.core.errors import UserError

KINDS: dict[str, Kind] = {"webhook": webhook, "apprise": apprise}


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def check_url(kind: str, url: str) -> None:
    host = KINDS[kind].host_of(url)
    try:
        is_link_local = ipaddress.ip_address((host or "").strip("[]")).is_link_local
    except ValueError:
        return
    if is_link_local:
        raise UserError("the URL has a link-local address, where no receiver lives")


def send(destination: Destination, message_id: str, page: Page | None, public_url: str) -> Receipt:
    """With no page, a test message."""
    link = f"{public_url}/#/alerts/{page.alert.id}" if page else public_url
    try:
        return KINDS[destination.kind].send(destination, message_id, page, link)
    except Exception as error:
        # Or the destination would never count as failing. The error's own words may hold the URL.
        return Receipt(False, f"could not be sent ({type(error).__name__})")
