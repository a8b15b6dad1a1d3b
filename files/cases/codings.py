"""How the UCI files and their copies number the clinical categories, and which of them a table follows."""

from collections.abc import Mapping
from dataclasses import dataclass

from pulseward.core.errors import UserError, quoted
from pulseward.files.cases.cell_values import bad_cell, count_rows
from pulseward.files.table_file import Cells, listed


@dataclass(frozen=True)
class Coding:
    title: str
    words: Mapping[str, Mapping[float, str | None]]
    """The word for each code of each field. None is the code for a gap."""


UCI = Coding(
    "UCI",
    {
        "sex": {0: "female", 1: "male"},
        "chest_pain": {1: "typical", 2: "atypical", 3: "non_anginal", 4: "asymptomatic"},
        "resting_ecg": {0: "normal", 1: "st_t_abnormality", 2: "lv_hypertrophy"},
        "st_slope": {1: "up", 2: "flat", 3: "down"},
        "thallium": {3: "normal", 6: "fixed", 7: "reversible"},
    },
)
# Kaggle's page gives other meanings. These come from joining its rows with Cleveland's.
KAGGLE = Coding(
    "Kaggle",
    {
        "sex": {0: "female", 1: "male"},
        "chest_pain": {0: "asymptomatic", 1: "atypical", 2: "non_anginal", 3: "typical"},
        "resting_ecg": {0: "lv_hypertrophy", 1: "normal", 2: "st_t_abnormality"},
        "st_slope": {0: "down", 1: "flat", 2: "up"},
        "thallium": {0: None, 1: "fixed", 2: "normal", 3: "reversible"},
    },
)
UCI_FROM_ZERO = Coding("zero-based UCI", {field: dict(enumerate(words.values())) for field, words in UCI.words.items()})
CODINGS = {"uci": UCI, "kaggle": KAGGLE, "uci0": UCI_FROM_ZERO}
ASK = "add --coding uci, kaggle or uci0 (UCI's categories counted from 0), or write the categories as words"

_RARE_ON_KAGGLE = {"chest_pain": 3, "thallium": 0}
_ENOUGH_ROWS = 20


@dataclass(frozen=True)
class CodedColumn:
    field: str
    cells: Cells
    codes: Mapping[str, float]
    """The code in each distinct cell that holds one."""

    def misfits(self, coding: Coding) -> list[str]:
        return [cell for cell, code in self.codes.items() if code not in coding.words[self.field]]


def named_coding(name: str) -> Coding:
    if name.lower() not in CODINGS:
        raise UserError(f"--coding is {quoted(name)}; give one of {', '.join(CODINGS)}")
    return CODINGS[name.lower()]


def check_codes(columns: list[CodedColumn], coding: Coding) -> None:
    for column in columns:
        for cell in column.misfits(coding):
            codes = ", ".join(map(str, coding.words[column.field]))
            problem = f"but {coding.title}'s codes for it are {codes}; correct it, or write the categories as words"
            raise bad_cell(column.cells, cell, problem)


def recognise_coding(columns: list[CodedColumn]) -> Coding | None:
    """The one coding that has all of these codes, or None if it makes no difference."""
    telling = [column for column in columns if UCI.words[column.field] != KAGGLE.words[column.field]]
    if not telling:
        return None
    misfits = {
        name: sum(count_rows(column.cells, column.misfits(coding)) for column in telling)
        for name, coding in CODINGS.items()
    }
    if (fitting := [f"{CODINGS[name].title}'s" for name, count in misfits.items() if not count])[1:]:
        headers = listed([str(column.cells.name) for column in telling])
        raise UserError(f"the codes in {headers} fit both {' and '.join(fitting)} meanings; {ASK}")
    # Where none fits, the nearest one shows best which cell is at fault.
    coding = CODINGS[min(misfits, key=misfits.__getitem__)]
    check_codes(columns, coding)
    if coding is KAGGLE:
        _check_not_renumbered(telling)
    return coding


def _check_not_renumbered(columns: list[CodedColumn]) -> None:
    """Other copies count UCI's categories from 0. They have Kaggle's codes, but its rare ones are their commonest."""
    for column in columns:
        header, rows = quoted(column.cells.name), len(column.cells)
        if rows < _ENOUGH_ROWS:
            raise UserError(f"{header} has Kaggle's codes, but so few rows cannot show that it means the same; {ASK}")
        rare = [cell for cell, code in column.codes.items() if code == _RARE_ON_KAGGLE.get(column.field)]
        if count_rows(column.cells, rare) > 0.4 * rows:
            raise UserError(f"{header} has Kaggle's codes, but {rare[0]} is far commoner than it is there; {ASK}")
