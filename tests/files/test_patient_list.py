import csv
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulseward.core.clock import iso
from pulseward.core.errors import UserError
from pulseward.files.patient_list import MOST_ROWS, read_patient_list

CLEAN = {"record_number": "0012", "name": "Zoë Patient", "dry_weight": 72.575, "known_af": True}


def read(content, zone=UTC):
    return read_patient_list(content.encode() if isinstance(content, str) else content, zone).rows


def workbook(*rows, **cells):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "record_number,name,dry_weight,known_af\n0012,Zoë Patient,72.575,true",
        "\ufeffList\r\n\r\nMRN;Surname;First name;Dry weight (kg);AF?\r\n;;;;\r\n0012;Patient;Zoë;72,575;Y\r\n",
        'Hospital No.\tPatient\tDry weight (lb)\tAF\n="0012"\tZoë\u00a0Patient\t160\tx'.encode("utf-16"),
        "MRN,Name,Surname,Dry weight,Unit,AF,Bed\n'0012,Zoë,Patient,160,lbs,1,n/a",
        workbook(
            ["Our list"], [], ["MRN", "Patient name", "Target weight", "AF"], ["0012", "Zoë Patient", 72.575, True]
        ),
    ],
    ids=["clean", "continental", "unicode text", "unit column", "xlsx"],
)
def test_a_list_reads_the_same_however_it_is_saved(content):
    assert [(row.details, row.faults) for row in read(content)] == [(CLEAN, [])]


def test_dates_are_in_the_sites_zone_and_their_order_is_never_guessed():
    rows = read("id,away until\na,03/04/2027\nb,25/04/2027\nc,soon", ZoneInfo("Europe/Oslo"))
    assert (iso(rows[0].details["away_until"]), len(rows[2].faults)) == ("2027-04-02T22:00:00.000Z", 1)
    assert "which is the day" in read("id,away until\na,03/04/2027")[0].faults[0]


@pytest.mark.parametrize(
    ("header", "cell", "words"),
    [
        ("MRN", "1.23457E+11", "rounded"),
        ("Bed", datetime(2027, 3, 1), "a date"),  # noqa: DTZ001
        ("Weight every", 1, "how often"),
        ("Expect", "weight 1 month", "how often"),
        ("Dry weight", "11 st 4", "not a weight"),
    ],
)
def test_a_cell_that_may_mean_something_else_is_a_fault(header, cell, words):
    (row,) = read(workbook(["List"], ["id", header], [], ["a", cell]))
    assert row.number == 4 and row.faults[0].startswith(header) and words in row.faults[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "the file is empty"),
        ("id,name\n", "no patients"),
        ("name,bed\nA,1", "no column is called 'id'"),
        ("MRN,NHS number\n1,2", "mean the same"),
        ("id,name\na,Zoë".encode("cp1252"), "save it as CSV UTF-8"),
        ("id\n" + "a\n" * (MOST_ROWS + 1), "split it"),
        (workbook(["id"], ["a"], XFD1048576="x"), "far from its table"),
        (workbook(["id"], ["a"])[:500], "damaged"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_read_says_why(content, words):
    with pytest.raises(UserError, match=words):
        read(content)


@given(st.lists(st.sampled_from([None, "one", "two\nlines", "a, b; c"]), max_size=8), st.sampled_from(",;\t"))
def test_rows_are_numbered_as_in_the_sheet(remarks, delimiter):
    text = io.StringIO()
    rows = [[f"p{number}", remark] if remark else [] for number, remark in enumerate([*remarks, "last"], 3)]
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([["List"], ["id", "remarks"], *rows])
    assert [f"p{row.number}" for row in read(text.getvalue())] == [row[0] for row in rows if row]
