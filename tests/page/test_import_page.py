import pytest
from browsing import PHONE, assert_accessible, button
from playwright.sync_api import expect


def choose(page, content):
    page.get_by_label("Choose a file").set_input_files({"name": "list.csv", "mimeType": "text/csv", "buffer": content})


def test_the_sample_list_imports_once(signed_in, ward):
    page = signed_in("import")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download a sample list").click()
    choose(page, sample := download.value.path().read_bytes())
    button(page, "Import 2 patients").click()
    expect(page.get_by_role("heading", name="Imported list.csv")).to_be_visible()
    assert ward.get("patients/sample-1")["expect"] == {"weight": 86400, "sbp": 86400}
    choose(page, sample)
    expect(page.get_by_text("There is nothing to import.")).to_be_visible()


@pytest.mark.parametrize(("patient", "screen"), [("wide", {}), ("phone", PHONE)])
def test_faulty_rows_are_named_and_can_be_left_out(signed_in, ward, patient, screen, tmp_path):
    ward.post("patients", {"id": f"{patient}-0", "name": "Patient 10", "dry_weight": 80})
    page = signed_in("import", **screen)
    choose(page, b"name\nPatient 1")
    expect(page.get_by_text("No column is called 'id'")).to_be_visible()
    rows = ("0,,78,,", "1,<b>Patient 11</b>,70,weight daily,", "2,Patient 12,700,,")
    choose(page, "\n".join(["Id,Name,Dry weight,Expect,GP", *(f"{patient}-{row}" for row in rows)]).encode())
    for text in ("Row 4", "80 kg → 78 kg", "<b>Patient 11</b>", "not imported: GP"):
        expect(page.get_by_text(text)).to_be_visible()
    assert_accessible(page)
    page.screenshot(path=tmp_path / "preview.png", full_page=True)
    button(page, "Import 2 patients, leave out 1").click()
    expect(page.get_by_role("heading", name="What changed")).to_be_visible()
    assert ward.get(f"patients/{patient}-0")["dry_weight"] == 78
