"""Errors that a user can put right."""

from typing import NamedTuple, Self

_EXCERPT = 500


class UserError(Exception):
    """Its message is one line that names the cause and the remedy; commands print it without a traceback."""


class Refused(UserError):
    """Input that cannot be used. `reason` is a short fixed word, fit to count by."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class NotFound(UserError):
    pass


class Conflict(UserError):
    """The request is well formed, but something that exists stands in its way."""


class Unavailable(UserError):
    """A server cannot do the work now. The same request may succeed later, so nothing is given up."""


def quoted(value: object, limit: int = 60) -> str:
    """Someone's input as it may appear in a message: on one line, and short."""
    if isinstance(value, list | dict):
        return "an array" if isinstance(value, list) else "an object"
    text = repr(value)
    return text if len(text) <= limit else text[:limit] + "..."


class Refusal(NamedTuple):
    """A message, or a part of one, that was `Refused`, as it is kept for an admin to read."""

    ts: int
    topic: str
    reason: str
    detail: str
    excerpt: str

    @classmethod
    def of(cls, now: int, topic: str, payload: bytes, refused: Refused) -> Self:
        # PostgreSQL's text cannot hold a zero byte.
        excerpt = payload[:_EXCERPT].decode(errors="backslashreplace").replace("\0", "\\x00")
        return cls(now, topic[:_EXCERPT], refused.reason, str(refused), excerpt)
