"""Until its times are known, what a lent device sent is filed under a sender in place of a patient's id."""

from typing import NamedTuple, Self

_PREFIX = "devices/"
"""No patient's id has a slash."""


class Sender(NamedTuple):
    device: str
    subject: str = ""
    """The patient whom the reading itself names, as FHIR and SenML may."""

    @property
    def key(self) -> str:
        return f"{_PREFIX}{self.device}/{self.subject}"

    @classmethod
    def of(cls, key: str) -> Self | None:
        """None for a patient's id."""
        return cls(*key.split("/", 2)[1:]) if key.startswith(_PREFIX) else None

    def may_be_about(self, patient: str) -> bool:
        """A device that must name someone, and knows nobody, names itself. FHIR reads a dot in an id as `_`."""
        return self.subject in ("", patient, self.device, self.device.replace(".", "_"))
