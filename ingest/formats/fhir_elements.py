"""The parts of a FHIR R4 Observation that are read. Other elements are passed over."""

from typing import Annotated, Any

import msgspec

from pulseward.ingest.formats.codes import LOINC, MDC, MDC_OID

MAX_PARTS = 100
"""Of one Observation: components, members, contained resources, or the codings of one code."""

_Few = msgspec.Meta(max_length=MAX_PARTS)
_Text = Annotated[str, msgspec.Meta(max_length=1000)]


class _Element(msgspec.Struct, rename="camel"):
    pass


class Coding(_Element):
    system: str = ""
    code: str = ""


class Concept(_Element):
    coding: Annotated[list[Coding], _Few] = []

    @property
    def loinc(self) -> list[str]:
        return [each.code for each in self.coding if each.system == LOINC]

    @property
    def mdc(self) -> list[str]:
        return [each.code for each in self.coding if each.system in (MDC, MDC_OID)]


class Identifier(_Element):
    value: _Text = ""


class Reference(_Element):
    reference: _Text = ""
    identifier: Identifier | None = None

    @property
    def target(self) -> str:
        return self.reference or (self.identifier.value if self.identifier else "")


class Quantity(_Element):
    value: float | None = None
    comparator: str | None = None
    system: str | None = None
    code: _Text | None = None


class SampledData(_Element):
    origin: Quantity
    period: float
    """Milliseconds from one point to the next."""
    factor: float = 1
    dimensions: int = 1
    data: str = ""


class Period(_Element):
    start: _Text | None = None
    end: _Text | None = None


class Component(_Element):
    code: Concept
    value_quantity: Quantity | None = None
    value_sampled_data: SampledData | None = None
    data_absent_reason: Concept | None = None
    modifier_extension: list[Any] = []


class Observation(Component):
    status: _Text = ""
    subject: Reference | None = None
    focus: list[Any] = []
    method: Concept | None = None
    device: Reference | None = None
    effective_date_time: _Text | None = None
    effective_instant: _Text | None = None
    effective_period: Period | None = None
    component: Annotated[list[Component], _Few] = []
    has_member: Annotated[list[Reference], _Few] = []

    @property
    def effective(self) -> str | None:
        """A measurement that takes time is complete at its end."""
        period = self.effective_period or Period()
        return self.effective_date_time or self.effective_instant or period.end or period.start

    @property
    def start(self) -> str | None:
        return self.effective_date_time or self.effective_instant or (self.effective_period or Period()).start
