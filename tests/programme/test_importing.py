import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from live import eventually

HEADER = "id,name,record number,bed,team,profile,dry weight,known af,expect\n"


@pytest.fixture(scope="module")
def site(own_service):
    live = own_service
    people = {"day-nurse": "nurse", "other-nurse": "nurse", "screen": "viewer"}
    live.tokens = {
        name: live.post("users", {"name": name, "role": role}).json()["token"] for name, role in people.items()
    }
    live.tokens["admin"] = live.token
    for team, member in (("East", "day-nurse"), ("West", "other-nurse")):
        live.http.put(f"/api/v1/teams/{team}", json={"members": [member]})
    live.post("patients", {"id": "hidden", "name": "Secret", "record_number": "W-1", "bed": "1", "team": "West"})
    return live


def send(site, text, who="admin", **parameters):
    headers = {"Authorization": f"Bearer {site.tokens[who]}", "Content-Type": "text/csv"}
    return site.http.post("/api/v1/patients/import", content=text, params=parameters, headers=headers)


def counts(reply):
    return [reply.json()[name] for name in ("enrolled", "changed", "unchanged")]


def faults(reply):
    return {fault["row"]: fault["detail"] for fault in reply.json()["faults"]}


def test_a_preview_changes_nothing_and_nor_does_a_second_import(site):
    text = HEADER + 'a1,Patient 1,001,,east,Home,"72,5",yes,weight daily\na2,Patient 2,002,2,East,,,,\n'
    preview = send(site, text, dry_run=True)
    assert site.get("patients/a1")["status"] == 404
    assert send(site, text, "day-nurse").json() == preview.json() | {"dry_run": False}
    patient = site.get("patients/a1")
    wanted = {"record_number": "001", "team": "East", "dry_weight": 72.5, "known_af": True, "expect": {"weight": 86400}}
    assert {name: patient[name] for name in wanted} == wanted
    assert counts(send(site, text)) == [0, 0, 2]
    (entry,) = [each for each in site.get("audit", patient="a2")["items"] if each["action"].endswith("/import")]
    assert (entry["user"], entry["patient"], json.loads(entry["detail"])["bed"]) == ("day-nurse", "a2", "2")
    site.post("patients/a1/discharge")
    site.http.delete("/api/v1/patients/a1").raise_for_status()
    assert "Patient 1" not in json.dumps(site.get("audit", limit=1000))


def test_a_blank_and_lost_zeros_change_nothing_and_clear_removes(site):
    send(site, "id,name,mrn,phone,expect,bed\n007,Patient 7,0070,+4455501,sbp 12h,B7\n").raise_for_status()
    reply = send(site, "name,mrn,phone,weight every,bed\n,70,4455501,daily,(clear)\n")
    (change,) = reply.json()["changes"]
    assert (change["id"], change["after"]) == ("007", {"bed": None, "expect": {"sbp": 43200, "weight": 86400}})
    assert "only zeros" in faults(send(site, "id,name\n7,Patient 7\n", dry_run=True))[2]


def test_faulty_rows_are_all_named_and_hold_back_the_others_unless_skipped(site):
    text = 'Clinic list\n\nid,name,dry weight,team\nf1,"Patient\n1",70,\nf 2,,700,\n\nf3,,,North\nf4\nf5,A,,\nf5,B,,\n'
    found = faults(send(site, text, dry_run=True))
    assert list(found) == [5, 7, 8, 9, 10]
    assert "only letters" in found[5] and "300" in found[5] and "North" in found[7] and "row 10" in found[9]
    refused = send(site, text)
    assert (refused.status_code, site.get("patients/f1")["status"]) == (422, 404)
    assert all(f"Row {row}:" in refused.json()["detail"] for row in found)
    assert counts(send(site, text, skip_faulty=True)) == [1, 0, 0]
    assert site.get("patients/f1")["name"] == "Patient 1"


def test_anothers_patient_is_neither_shown_nor_changed(site):
    before = site.get("patients/hidden")
    for text in ("id,bed\nhidden,9\n", "mrn,bed\nw-1,9\n", "id,mrn\nmine,W-1\n", "id,bed\nmine,1\n"):
        reply = send(site, text, "day-nurse", skip_faulty=True)
        assert "not among yours" in faults(reply)[2] and "Secret" not in reply.text
        assert ("hidden" in reply.text) == ("hidden" in text)
    assert site.get("patients/hidden") == before
    assert send(site, "id\nx\n", "screen").status_code == 403


def test_patients_swap_beds_in_one_list_and_the_discharged_stay_so(site):
    send(site, "id,bed,team\ns1,21,East\ns2,22,East\ns3,23,East\n").raise_for_status()
    site.post("patients/s3/discharge")
    reply = send(site, "id,bed,name\ns1,22,\ns2,21,\ns3,,Patient 3\ns4,23,\n")
    assert counts(reply) == [1, 3, 0] and "stay discharged" in reply.json()["notes"][-1]
    assert site.get("patients/s3")["discharged_ts"]


def test_only_this_route_takes_a_large_body_and_a_long_list_goes_in_parts(site):
    text = "mrn,profile,remarks\n" + "".join(f"L/{number},home,{'x' * 2000}\n" for number in range(600))
    reply = send(site, text)
    assert (counts(reply), reply.json()["ignored_columns"]) == ([600, 0, 0], ["remarks"])
    assert site.get("patients/L-599")["record_number"] == "L/599"
    assert counts(send(site, text)) == [0, 0, 600]
    assert site.http.post("/api/v1/patients", content=text).status_code == 413
    assert "8 MiB" in send(site, text * 8).json()["detail"]


def test_a_pasted_record_number_is_found(site):
    assert [patient["id"] for patient in site.get("patients", q="\tW-1\t\r\n\0")["items"]] == ["hidden"]


def test_a_duplicate_typed_by_hand_is_refused(site):
    for detail in ({"record_number": "w-1\t"}, {"bed": "Bed 1"}):
        reply = site.post("patients", {"id": "twin", **detail})
        assert reply.status_code == 409 and "Secret (hidden)" in reply.json()["detail"]
    assert site.post("patients", {"id": "twin", "bed": "1", "team": "East"}).status_code == 201


def test_a_record_number_given_out_during_an_import_is_not_given_again(site):
    text = "id,mrn,profile\n" + "".join(f"r{number},R{number},home\n" for number in range(1000))
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(send, site, text, skip_faulty=True)
        eventually(lambda: site.get("patients/r0")["id"])
        by_hand = site.post("patients", {"id": "by-hand", "record_number": "R999"})
    assert counts(importing.result()) == [999 if by_hand.is_success else 1000, 0, 0]
    assert [patient["record_number"] for patient in site.get("patients", q="R999")["items"]] == ["R999"]


def test_the_handover_shows_what_a_list_enrolled_and_changed(site):
    for weight, dry_run in ((70, False), (70, False), (72, True), (75, False)):
        send(site, f"id,team,dry weight\nhanded,East,{weight}\n", "day-nurse", dry_run=dry_run).raise_for_status()
    (patient,) = (each for each in site.get("handover")["patients"] if each["id"] == "handed")
    changes = [(each["change"], each["by"]) for each in patient["changes"]]
    assert changes == [("details_changed", "day-nurse"), ("enrolled", "day-nurse")]
