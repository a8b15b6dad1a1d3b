"""JSON as firmware writes it."""

import json
import re
from typing import Any

import msgspec

from pulseward.core.errors import Refused

_decode = msgspec.json.Decoder().decode
_STRING_OR_NO_NUMBER = re.compile(
    r"""
    "(?:[^"\\]|\\.)*+"?
    | [+-]? (?: (?P<nan> \bnan\b (?:\(\w{0,20}\))? | \b1\.\#(?:qnan|ind)0* )
            | (?P<inf> \b(?:inf|infinity|ovf)\b | \b1\.\#inf0* ) )
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""What C libraries, Arduino, Python and JavaScript print for a failed sensor. It is not JSON, but it is a gap."""


def read_json(payload: bytes) -> Any:
    try:
        try:
            return _decode(payload)
        except msgspec.DecodeError:
            # A C string ends at its NUL. What follows is the rest of the buffer.
            text = payload.partition(b"\0")[0].decode("utf-8-sig")
            return json.loads(_STRING_OR_NO_NUMBER.sub(_as_python_writes, text))
    except UnicodeDecodeError:
        raise Refused("not_utf8", "the payload is not UTF-8 text") from None
    except RecursionError:
        raise Refused("bad_shape", "the payload is nested too deeply; a reading is a flat object") from None
    except ValueError as error:
        raise Refused("bad_json", f"the payload is not valid JSON: {error}") from None


def _as_python_writes(found: re.Match[str]) -> str:
    return "NaN" if found["nan"] else "Infinity" if found["inf"] else found[0]
