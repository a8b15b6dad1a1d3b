"""Each example rule, run by Prometheus's own tool: quiet on a healthy service, and firing on its fault."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml
from conftest import unavailable
from local_servers import ServerMissing, environment, find

RULES = Path(__file__).parents[2] / "deploy" / "prometheus-rules.yaml"
NAMES = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]
HEALTHY = {
    "up": "1x60",
    "pulseward_ready": "1x60",
    "pulseward_readings_total": "0+600x60",
    "pulseward_lag_seconds": "0.1x60",
    "pulseward_broker_last_drop_timestamp_seconds": "0x60",
    "pulseward_unsent_batches": "1x60",
    "pulseward_outbox_pages": "0x57 1 1 1",
    "pulseward_problems": "0x60",
}
REFUSED, FAILED = 'pulseward_refusals_total{reason="bad_json"}', 'pulseward_page_attempts_total{status="failed"}'
# A value a minute, and the alerts are looked at after an hour.
FAULTS = [
    (None, {}),
    ("PulsewardDown", {"up": "1x55 0x4"}),
    ("PulsewardNotReady", {"pulseward_ready": "1x55 0x4"}),
    ("PulsewardHearsNothing", {"pulseward_readings_total": "0+600x40 24000x19"}),
    ("PulsewardLagging", {"pulseward_lag_seconds": "0x50 45x9"}),
    ("PulsewardRefusing", {REFUSED: "_x57 1x3"}),
    ("PulsewardRefusing", {REFUSED: "1x57 2x2"}),
    # The drops were noticed before the first scrape after an outage.
    ("PulsewardBrokerDropping", {"pulseward_broker_last_drop_timestamp_seconds": "_x57 3400x3"}),
    ("PulsewardLogGrowing", {"pulseward_unsent_batches": "0x30 10+10x29"}),
    ("PulsewardOutboxStuck", {"pulseward_outbox_pages": "0x50 2x9"}),
    ("PulsewardDeliveriesFailing", {FAILED: "_x57 1x3"}),
    ("PulsewardDeliveriesFailing", {FAILED: "1x57 2x2"}),
    ("PulsewardDegraded", {"pulseward_problems": "0x40 1x19"}),
]


def scenario(alert, changes):
    series = [{"series": labelled(name), "values": values} for name, values in (HEALTHY | changes).items()]
    firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    check = {"expr": 'sum by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "60m", "exp_samples": firing}
    return {"interval": "1m", "input_series": series, "promql_expr_test": [check]}


def labelled(name):
    metric, _, labels = name.rstrip("}").partition("{")
    return f'{metric}{{job="pulseward",instance="a",{labels}}}'


@pytest.fixture
def promtool():
    try:
        return find("promtool")
    except ServerMissing as missing:
        unavailable(str(missing))


def test_each_rule_fires_for_its_fault_and_no_other(promtool, tmp_path):
    assert {alert for alert, _ in FAULTS} == {None, *NAMES}
    tests = tmp_path / "tests.json"
    tests.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [scenario(*each) for each in FAULTS]}))
    ran = subprocess.run(
        [promtool, "test", "rules", tests], env=environment(), capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
