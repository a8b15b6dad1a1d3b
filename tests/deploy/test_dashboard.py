"""The Grafana dashboard's queries, on a real InfluxDB that our store has written to."""

import json
import re
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pytest

from pulseward.core import clock
from pulseward.store.series.influx import InfluxSeries
from pulseward.store.series.interface import MEASUREMENTS, Points

DASHBOARD = json.loads((Path(__file__).parents[2] / "deploy/grafana/patient-history.json").read_text())
START = clock.now() - clock.HOUR
FIELDS = [field for fields in MEASUREMENTS.values() for field in fields]


@pytest.fixture(scope="module")
def ask(influxdb):
    """Each field of bed-1 holds its position in FIELDS; bed-10 has other values."""
    with closing(InfluxSeries(influxdb.url, "dashboard")) as series:
        for measurement, fields in MEASUREMENTS.items():
            row, times = np.array([FIELDS.index(field) for field in fields], float), np.full(2, START + 1000)
            values = np.stack([row, row + 100])
            series.write([Points(measurement, fields, ["bed-1", "bed-10"], np.arange(2), times, values)])

    def ask(query):
        period = f"time >= {START}ms and time <= {START + clock.HOUR}ms"
        for variable, value in {"${patient:raw}": "bed-1", "$timeFilter": period, "$__interval": "20s"}.items():
            query = query.replace(variable, value)
        return http.post("/query", data={"db": "dashboard", "q": query}).json()["results"][0]["series"]

    with httpx.Client(base_url=influxdb.url, trust_env=False) as http:
        yield ask


def test_every_patient_can_be_chosen(ask):
    (variable,) = DASHBOARD["templating"]["list"]
    assert {patient for found in ask(variable["query"]) for _, patient in found["values"]} == {"bed-1", "bed-10"}


@pytest.mark.parametrize("panel", DASHBOARD["panels"], ids=lambda panel: panel["title"])
def test_a_panel_shows_one_patients_values_and_calls_estimates_so(ask, panel):
    for target in panel["targets"]:
        (found,) = ask(target["query"])
        ((_, *values),) = found["values"]
        fields = re.findall(r'\("(\w+)"\)', target["query"])
        assert values == [FIELDS.index(field) for field in fields]
        for field, label in zip(fields, found["columns"][1:], strict=True):
            assert label.startswith("estimate") == field.endswith(("_est", "_lo", "_hi"))
