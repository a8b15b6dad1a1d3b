import gzip

import numpy as np
import pytest

from pulseward.core.errors import UserError
from pulseward.files.table_file import read_table

PLAIN = "id,size,note\n007,1,a\nNA,2,b\n"


@pytest.fixture
def read(tmp_path):
    def read(content, expected=("id", "size")):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, expected)

    return read


SAVED_AS = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN.encode()),
    "byte-order mark": "\ufeff" + PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "CR": PLAIN.replace("\n", "\r"),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "no last line end": PLAIN.strip(),
    "title": '"Ward 5, east\nid,12\n\n' + PLAIN,
    "comments": "# columns: x, id, size\nid,size,note\n# moved, again, twice\n007,1,a\nNA,2,b\n#end",
    "commented header": "# " + PLAIN,
    "empty rows": "\n,,\nid,size,note\n\n007,1,a\n,,\n  \nNA,2,b\n,,,,\n",
    "empty edge columns": ",id,size,note,,\n,007,1,a,,\n,NA,2,b,,\n",
    "rows end in a delimiter": "id,size,note\n007,1,a,\nNA,2,b,\n",
    "header ends in a delimiter": "id,size,note,\n007,1,a\nNA,2,b\n",
    "padding": ' ID , Size,NOTE\n007\xa0, "1" , a\n NA,\uff12,b \n',
    "joined files": "id,size,note\n007,1,a\n\ufeffID,Size,Note\nNA,2,b\n",
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_however_it_is_saved_the_table_is_the_same(read, content):
    table = read(content)
    assert len(table.headers) == 3
    assert [list(table[header]) for header in ("id", "size", "note")] == [["007", "NA"], ["1", "2"], ["a", "b"]]


def test_the_header_is_found_without_expected_names(read):
    assert read("Export of Monday\n" + PLAIN.replace(",", ";"), expected=()).headers == ["id", "size", "note"]


def test_rows_keep_the_line_on_which_they_begin(read):
    table = read('Title\nid,size,note\n\na,1,"two,\nlines"\nb,2,\n')
    assert table["note"].to_dict() == {4: "two,\nlines", 6: ""}


def test_a_column_with_cells_but_no_header_is_named_by_its_place(read):
    assert read(",id,size\n0,a,1\n").headers == ["column 1", "id", "size"]


def test_a_duplicate_column_matters_only_when_it_is_used(read):
    table = read("id,size,Size\na,1,2\nb,3,4\n").take(np.array([False, True]))
    assert list(table["id"].cat.categories) == ["b"]
    with pytest.raises(UserError, match="2 columns are called 'size'"):
        table["size"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,size,note\na,1,x\nb,2\n", "line 3: the row has 2 cells where the table has 3"),
        ("id,size,note\na,1,5,x\n", "line 2: the row has 4 cells where the table has 3"),
        ("id,size,note\na,1,\nb,1,5,\n", "line 3: the row has 4 cells"),
        ('id,size,note\na,1,"x\nb,2,y\n', "line 2: a quoted cell runs on"),
        ('id,note,size\na,"x,1\nb,"y",2\n', "line 2: a quoted cell runs on"),
        ('id,size,note\na,1,"x\n' + "b,2,y\n" * 30_000, "line 2: a cell never ends"),
        ("\n\n", "is empty"),
        ("id,size\né,1\n".encode("cp1252"), "save it as CSV UTF-8"),
        (PLAIN.encode("utf-16"), "save it as CSV UTF-8"),
        (PLAIN.encode("utf-16-le"), "save it as CSV UTF-8"),
        (b"PK\x03\x04", "damaged or locked workbook"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "incomplete gzip"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_what_cannot_be_read_safely_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(content)
