from pulseward.core.states import States


def test_state_survives_growth_and_a_version_with_other_fields():
    old = States()
    table = old.table("stage", [("kept", "i8"), ("dropped", "f8"), ("reshaped", "f8", 2)])
    for number in range(300):
        slot = old.slot(f"p{number}")
        table.rows[slot] = number, 1, (1, 1)

    new = States()
    table = new.table(
        "stage",
        [("added", "f8"), ("kept", "i8"), ("reshaped", "f8", 3), ("renamed", "f8")],
        formerly={"renamed": "dropped"},
    )
    new.slot("first")
    new.restore(old.snapshot())

    assert table.rows["kept"][new.slots([f"p{number}" for number in range(300)])].tolist() == list(range(300))
    assert table.rows["renamed"][1] == 1
    assert not table.rows["added"].any()
    assert table.rows["reshaped"][1].tolist() == [1, 1, 0]


def test_a_version_with_another_vital_keeps_the_values_of_the_others():
    old, new = States(), States()
    old.table("latest", [("value", "f8")], ["hr", "temp"]).rows["value"][old.slot("p")] = 72, 37
    tables = [
        new.table(name, [("value", "f8")], ["temp", "glucose", "hr"], starts_as="latest") for name in ("latest", "copy")
    ]
    new.restore(old.snapshot())
    assert [table.rows["value"][0].tolist() for table in tables] == [[37, 0, 72]] * 2
