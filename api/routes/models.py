"""How the models are doing on this site's own patients, and what drives a patient's forecast."""

import math
from typing import Literal

import msgspec
import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field
from scipy.special import expit
from sqlalchemy import Connection

from pulseward.api.access import TheirPatient
from pulseward.api.context import Ctx
from pulseward.api.shapes import Listing, Time
from pulseward.core import clock
from pulseward.core.columns import Flags, Floats
from pulseward.models.cad.metrics import measure
from pulseward.models.online import Learned
from pulseward.store.records import key_values

router = APIRouter(tags=["models"])


class Bin(BaseModel):
    predicted: float
    observed: float
    count: int


class Quality(BaseModel):
    version: str
    auroc: float | None = None
    log_loss: float | None = None
    calibration_slope: float | None = Field(default=None, description="1 is right; less is overconfident.")
    calibration_gap: float | None = Field(default=None, description="Mean prediction minus the share of events.")
    calibration: list[Bin] = []


class Model(BaseModel):
    name: Literal["forecast", "cad_risk"]
    fitted_on: str
    serving: Literal["batch", "online"]
    learning: bool = Field(description="False where the site has switched online learning off.")
    labels: int
    window: int = Field(description="How many of the latest labels the figures rest on.")
    drift: bool = Field(description="The batch model's error has changed within the window.")
    labels_suspect: bool = Field(description="The latest labels look wrong, and are not being learned.")
    batch: Quality
    online: Quality
    served: Quality


class Driver(BaseModel):
    vital: str
    effect: float = Field(description="By how much the batch model's forecast would fall, were this vital calm.")


class Forecast(BaseModel):
    forecast: float | None
    ts: Time | None = None
    drivers: list[Driver] = []


@router.get("/models")
async def list_models(context: Ctx) -> Listing[Model]:
    """Each prediction is scored before its label is learned."""
    card, manifest = context.forecast_model.card, context.cad_model().manifest

    def report(connection: Connection) -> list[Model]:
        return [
            _model("forecast", card.fitted_on, _pooled(connection, card.version)),
            _model("cad_risk", ", ".join(manifest.files), learned(connection, "cad_risk", manifest.version)),
        ]

    return Listing(items=await context.read(report), next=None)


@router.get("/patients/{id}/forecast")
async def get_forecast(context: Ctx, patient: TheirPatient) -> Forecast:
    """The probability of instability in the next 4 hours, with the vitals that drive it."""
    latest = patient.forecast
    if latest is None or not latest.holds(clock.now()):
        return Forecast(forecast=None)
    drivers = context.forecast_model.drivers(latest.inputs)
    named = [Driver(vital=vital, effect=round(effect, 3)) for vital, effect in drivers.items()]
    return Forecast(forecast=latest.risk, ts=latest.ts, drivers=named)


def learned(connection: Connection, name: str, version: str) -> Learned:
    stored = msgspec.convert(key_values.get(connection, f"learned.{name}", {"model": ""}), Learned)
    return stored if stored.model == version else Learned(version)


def _pooled(connection: Connection, version: str) -> Learned:
    """In a cluster each shard learns the forecast by itself. Their labels are scored together."""
    stored = [msgspec.convert(each, Learned) for each in key_values.starting(connection, "learned.forecast.")]
    first, *others = [each for each in stored if each.model == version] or [Learned(version)]
    for other in others:
        first.labels, first.suspect_for = first.labels + other.labels, max(first.suspect_for, other.suspect_for)
        first.recent += other.recent
        first.drift_at = first.drift_at and first.drift_at + other.labels
        first.drift_at = first.labels if other.has_drifted else first.drift_at
    return first


def _model(name: Literal["forecast", "cad_risk"], fitted_on: str, learned: Learned) -> Model:
    log_odds, online, served, labels = np.reshape(learned.recent, (-1, 4)).T
    return Model(
        name=name,
        fitted_on=fitted_on,
        serving="online" if learned.serves_online else "batch",
        learning=not learned.switched_off,
        labels=learned.labels,
        window=len(labels),
        drift=learned.has_drifted,
        labels_suspect=learned.suspect,
        batch=_quality(learned.model, labels > 0, expit(log_odds)),
        online=_quality(f"{learned.model}+online.{learned.labels}", labels > 0, online),
        served=_quality(learned.version, labels > 0, served),
    )


def _quality(version: str, labels: Flags, risks: Floats) -> Quality:
    if not len(labels):
        return Quality(version=version)
    figures = {name: None if math.isnan(value) else round(value, 4) for name, value in measure(labels, risks).items()}
    parts = np.array_split(np.argsort(risks), min(10, max(1, len(labels) // 10)))
    bins = [Bin(predicted=risks[rows].mean(), observed=labels[rows].mean(), count=len(rows)) for rows in parts]
    return Quality.model_validate({"version": version, "calibration": bins, **figures})
