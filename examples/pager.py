"""A pager that prints each page, after checking that Pulseward signed it with the secret in PAGER_SECRET."""

import argparse
import os
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from standardwebhooks.webhooks import Webhook, WebhookVerificationError


def words(page: dict[str, Any]) -> str:
    if page["type"] == "test":
        return "PAGE test"
    alert = page["data"]
    return f"PAGE {alert['priority']}, {alert['patient'] or 'system'}: {alert['reason']}\n     {alert['link']}"


class Pager(BaseHTTPRequestHandler):
    def __init__(self, webhook: Webhook, *request: Any) -> None:
        self._webhook = webhook
        super().__init__(*request)

    def do_POST(self) -> None:
        try:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            page = self._webhook.verify(body, dict(self.headers))
        except (WebhookVerificationError, ValueError):
            print("Refused a request that Pulseward did not sign", flush=True)
            self.send_response(HTTPStatus.UNAUTHORIZED)
        else:
            # Show it first: a 2xx tells Pulseward that the page was delivered, and it stops trying.
            print(words(page), flush=True)
            self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        """Only pages are printed."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9000)
    port = parser.parse_args().port
    if not (secret := os.environ.get("PAGER_SECRET", "")).startswith("whsec_"):
        parser.error("set PAGER_SECRET to the secret that was shown when the destination was added")
    with HTTPServer(("127.0.0.1", port), partial(Pager, Webhook(secret))) as server:
        print(f"Waiting for pages on port {port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
