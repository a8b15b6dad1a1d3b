"""Readings in over HTTP, and FHIR out."""

import json

from fhir.resources.R4B import get_fhir_model_class


def send(live, patient, payload, token=None, form="json"):
    headers = {"Content-Type": f"application/{form}", "Authorization": f"Bearer {token or live.token}"}
    return live.http.post(f"/api/v1/patients/{patient}/readings", content=json.dumps(payload), headers=headers)


def fhir(live, path, expected=200, **parameters):
    """Whatever comes back must be valid FHIR."""
    reply = live.http.get(path if path.startswith("http") else f"/api/v1/fhir/{path}", params=parameters or None)
    assert (reply.status_code, reply.headers["content-type"]) == (expected, "application/fhir+json"), reply.text
    get_fhir_model_class(reply.json()["resourceType"]).model_validate(reply.json())
    return reply.json()


def search(live, kind, **parameters):
    """Of all pages."""
    pages = [fhir(live, kind, **parameters)]
    while following := [link["url"] for link in pages[-1]["link"] if link["relation"] == "next"]:
        pages.append(fhir(live, following[0]))
    return [entry["resource"] for page in pages for entry in page.get("entry", [])]
