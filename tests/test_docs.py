"""The manual's tables follow the code. Run this file to rewrite them."""

import re
import subprocess
from pathlib import Path

import pytest
from live import PULSEWARD, eventually
from local_servers import environment

from pulseward.alerts.limits import DEFAULT_LIMITS
from pulseward.core.clinical import ClinicalRecord
from pulseward.core.clock import HOUR, spoken
from pulseward.core.vitals import VITALS
from pulseward.ingest.explanation import explain

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def allowed(schema):
    if "enum" in schema:
        return ", ".join(f"`{word}`" for word in schema["enum"])
    return "true or false" if schema["type"] == "boolean" else f"{schema['minimum']:g} to {schema['maximum']:g}"


def tables():
    yield (
        "vitals",
        ("key", "meaning", "value", "valid for"),
        [(f"`{v.name}`", v.label, v.expected, "1 h" if v.valid_for == HOUR else spoken(v.valid_for)) for v in VITALS],
    )
    yield (
        "spellings",
        ("key", "other names", "units"),
        [
            (f"`{v.name}`", ", ".join(v.aliases), ", ".join(unit.spellings[0] for unit in v.units if unit.spellings))
            for v in VITALS
            if v.units
        ],
    )
    yield (
        "codes",
        ("becomes", "LOINC", "MDC", "UCUM `code`"),
        [
            (
                *(f"`{v.name}`", ", ".join((v.loinc, *v.other_loinc)), ", ".join(map(str, v.mdc))),
                ", ".join(f"`{unit.ucum}`" for unit in v.units),
            )
            for v in VITALS
            if v.loinc
        ],
    )
    fields = ClinicalRecord.model_json_schema()["properties"].items()
    yield (
        "clinical",
        ("field", "meaning", "value"),
        [(f"`{name}`", field["description"], allowed(field["anyOf"][0])) for name, field in fields],
    )
    yield (
        "limits",
        ("kind", "priority", "limit", "in exercise", "margin", "step", "name"),
        [
            (
                *(f"`{limit.kind}`", limit.priority, f"{limit.signal} {limit.comparison} {limit.threshold:g}"),
                *(
                    f"{limit.in_exercise or ''}".replace("inf", "off"),
                    f"{limit.margin:g}",
                    f"{limit.step:g}".replace("inf", ""),
                    f"`{limit.name}`",
                ),
            )
            for limit in DEFAULT_LIMITS
        ],
    )


def current(page):
    text = page.read_text()
    for name, header, rows in tables():
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        table = "\n".join([f"<!-- {name} -->", *lines, "<!-- end -->"])
        text = re.sub(f"<!-- {name} -->.*?<!-- end -->", table, text, flags=re.DOTALL)
    return text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    assert page.read_text() == current(page)
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_manuals_commands_run(page, own_service, tmp_path):
    """Those in `console` blocks need the internet, Docker, a user's own file or a long time."""
    live = own_service
    live.run("user", "add", "ward-admin", "--role", "admin", check=False)
    live.publish(("bed-7/vitals", {"hr": 72}))
    eventually(lambda: live.get("patients/bed-7/series")["hr"])
    variables = live.environment | {"TOKEN": live.token, "PATH": f"{Path(PULSEWARD).parent}:{environment()['PATH']}"}
    for block in blocks(page, "sh"):
        script = block.replace(":8000", f":{live.port}").replace("1883", str(live.broker.port))
        script = f'set -e\ncurl() {{ command curl --fail "$@"; }}\n{script}'
        done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, block + done.stdout + done.stderr


def test_the_manuals_payloads_are_accepted():
    payloads = blocks(ROOT / "docs/devices.md", "json")
    assert payloads
    for payload in payloads:
        assert explain("patients/bed-7/vitals", payload.encode())[1], payload


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(current(each))
