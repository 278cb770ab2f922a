"""The package works when installed away from the checkout."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from tests.ops import exact
from tests.support import assert_accurate, normal

ROOT = Path(__file__).parents[1]


def run(*command, folder, **environment):
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.ci  # it downloads the dependencies
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_install_and_run_without_a_compiler(tmp_path, source):
    scripts, requirement = tmp_path / "venv" / "bin", f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", "venv", folder=tmp_path)
    if source == "wheel":
        run(scripts / "pip", "wheel", "--no-deps", ROOT, folder=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    run(scripts / "pip", "install", requirement, folder=tmp_path)
    dy, x = normal(1001), normal(1001, seed=1)
    np.save(tmp_path / "dy.npy", dy)
    np.save(tmp_path / "x.npy", x)
    command = "run", "fast_gelu_grad", "dy.npy", "x.npy", "-o", "dx.npy"
    run(
        scripts / "tilewright",
        *command,
        folder=tmp_path,
        PATH=str(scripts),
        TILEWRIGHT_CACHE_DIR=str(tmp_path),
    )
    assert_accurate(np.load(tmp_path / "dx.npy"), exact.fast_gelu_grad(dy, x)[0], 2e-7 * abs(dy))


def test_the_floors_are_releases_that_work():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["torch"]]
    allowed = {each.name: each.specifier for each in map(Requirement, wanted)}
    assert "0.5.3" not in allowed["safetensors"]  # it lacks offset_keys
    assert "2.7.1" in allowed["torch"]  # as torch_npu 2.7.1 requires
