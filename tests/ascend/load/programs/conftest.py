import json

import pytest

from tilewright.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run `tilewright exec` in an empty folder. Gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["exec", *map(str, arguments)])
        return ended.value.code, *capfd.readouterr()

    return run


@pytest.fixture
def report(run):
    """The same with --json. Gives the report, with what the program has printed as "printed"."""

    def report(*arguments):
        status, out, printed = run("--json", *arguments)
        assert status in (0, 1), printed
        record = json.loads(out)
        assert record["passed"] == (status == 0)
        return record | {"printed": printed}

    return report
