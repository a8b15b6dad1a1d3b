"""The logins that the broker starts with, in the file format of Mosquitto 2.0's dynamic security plugin."""

import json
import secrets
from base64 import b64encode
from hashlib import pbkdf2_hmac

_CONTROL = "$CONTROL/dynamic-security/v1"
_ROUNDS = 101
"""Mosquitto's own number. The passwords are random, so more would add nothing."""

READS = {
    "pulseward": ["patients/#", "devices/#", "$SYS/broker/publish/messages/dropped"],
    "admin": [f"{_CONTROL}/response"],
    "health": ["$SYS/broker/uptime"],
}
_WRITES = {"admin": [_CONTROL]}


def first_logins(passwords: dict[str, str]) -> str:
    denied = dict.fromkeys(("publishClientSend", "publishClientReceive", "subscribe"), False)
    file = {
        "defaultACLAccess": denied | {"unsubscribe": True},
        "clients": [_login(name, password) for name, password in passwords.items()],
        "roles": [_role(name) for name in passwords],
    }
    return json.dumps(file, indent=2)


def _login(name: str, password: str) -> dict[str, object]:
    salt = secrets.token_bytes(12)
    return {
        "username": name,
        "password": b64encode(pbkdf2_hmac("sha512", password.encode(), salt, _ROUNDS)).decode(),
        "salt": b64encode(salt).decode(),
        "iterations": _ROUNDS,
        "roles": [{"rolename": name}],
    }


def _role(name: str) -> dict[str, object]:
    rules = [(kind, topic) for topic in READS[name] for kind in ("subscribePattern", "publishClientReceive")]
    rules += [("publishClientSend", topic) for topic in _WRITES.get(name, [])]
    return {"rolename": name, "acls": [{"acltype": kind, "topic": topic, "allow": True} for kind, topic in rules]}
