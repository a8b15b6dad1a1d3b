from typer.testing import CliRunner

from pulseward.cli.main import app


def test_a_device_for_an_unknown_patient_is_added_only_on_request(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["device", *arguments], env={"PULSEWARD_DATA_DIR": str(tmp_path)})

    assert "there is no patient 'bde-7'" in str(run("add", "bde-7").exception)
    run("add", "bed-8", "--name", "patch", "--new-patient")
    assert run("list").stdout == "patch\tbed-8\n"
