import json
import os
import shutil
from pathlib import Path

import pytest

from tilewright.ascend.load.programs.unit_tests import require_google_test
from tilewright.cli import main
from tilewright.errors import FileError

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def axpy(tmp_path_factory):
    """The example operator, with a hand-written API, another example and unit tests."""
    folder = tmp_path_factory.mktemp("operators") / "math" / "axpy"
    shutil.copytree(HERE.parents[3] / "examples/ascendc/axpy", folder)
    return shutil.copytree(HERE / "axpy", folder, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def google_test():
    try:
        require_google_test([])
    except FileError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))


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
