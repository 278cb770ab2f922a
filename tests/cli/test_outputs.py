"""No command loses a file: not on a full disk, and not by writing over the wrong one."""

import os
import resource
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tilewright as tw
from tilewright.files.read import read_tensors

X = np.full(500, 1.5, np.float32)
CHECK = "check fast_gelu x.npy --on cpu"


@pytest.fixture(autouse=True)
def _files(tilewright):
    np.save("x.npy", X)
    np.savez("ab.npz", a=X, b=X)
    Path("notes.txt").write_text("mine")
    Path("m.py").write_text("import tilewright as tw\ntwice = tw.operator(lambda x: 2 * x)\n")
    Path("cases.json").write_text("[]")
    for link, target in ("x.json", "x.npy"), ("m.html", "m.py"), ("notes.npy", "notes.txt"):
        os.symlink(target, link)
    os.link("x.npy", "hard.json")


def contents():
    files = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.read_bytes() for path in files}


@contextmanager
def room_for(size):
    """Python ignores SIGXFSZ, so a write past the limit is cut short, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "line",
    [
        *(f"run fast_gelu x.npy -o y.{end}" for end in ("npy", "bin", "npz", "safetensors")),
        "sim fast_gelu x.npy --trace trace",
        "sim fast_gelu x.npy --estimate --report page",
        f"{CHECK} --junit junit",
    ],
)
def test_a_full_disk_keeps_the_old_file(tilewright, line):
    for _ in range(2):  # an output may replace its own kind, whatever its ending
        tilewright(line)
    before = contents()
    with room_for(Path(line.split()[-1]).stat().st_size - 10):
        assert "cannot write" in tilewright(line, status=2)
    assert contents() == before


def test_a_full_disk_keeps_the_old_export(tilewright):
    tilewright("export fast_gelu out")
    before = contents()
    with room_for(2000):
        assert "cannot write" in tilewright("export softplus_v2 out", status=2)
    assert contents() == before


@pytest.mark.parametrize(("unbuffered", "options"), [("", ["--json"]), ("1", [])])
def test_a_full_disk_behind_stdout_is_status_2(unbuffered, options):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    code = f"from tilewright.cli import main; {limit}; main()"
    with open("listing", "wb") as listing:
        done = subprocess.run(
            [sys.executable, "-B", "-c", code, "list", *options],
            stdout=listing,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert done.stderr == b"error: the output is incomplete: File too large\n"
    assert done.returncode == 2


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("sim fast_gelu x.npy --trace x.npy", "is the input x.npy"),
        ("sim fast_gelu x.npy --trace x.json", "is the input x.npy"),
        ("sim fast_gelu x.npy --trace hard.json", "is the input x.npy"),
        ("sim fast_gelu ab.npz:a --report ./ab.npz", "is the input ab.npz"),
        ("sim m.py:twice --report m.html", "is the input m.py"),
        ("sim fast_gelu --against m.py:twice --trace m.py", "is the input m.py"),
        ("sim fast_gelu --trace notes.txt", "is no .json file"),
        ("sim fast_gelu --trace x.json", "is no .json file"),
        ("sim fast_gelu --report notes.txt", "is no .html file"),
        ("sim fast_gelu --trace new --report ./new", "is also written by --trace"),
        ("check m.py:twice --junit m.py", "is the input m.py"),
        ("check --cases cases.json --report cases.json", "is the input cases.json"),
        (f"{CHECK} --against ab.npz --junit ab.npz", "is the input ab.npz"),
        (f"{CHECK} --junit notes.txt", "is no .xml file"),
        (f"{CHECK} --junit new --report new", "is also written by --junit"),
        ("run fast_gelu x.npy -o notes.npy", "is no .npy file"),
        ("run fast_gelu ab.npz:a -o ab.npz", "is the input ab.npz"),
        ("run foreach_round_off_number ab.npz -o y.npy -o ./y.npy", "is also written by -o"),
    ],
)
def test_an_output_replaces_only_its_own_kind(tilewright, line, reason):
    before = contents()
    assert reason in tilewright(line, status=2)
    assert contents() == before


def test_a_report_from_python_replaces_only_its_own_kind():
    with pytest.raises(tw.Error, match=r"report notes\.txt is no \.html file"):
        tw.check(tw.fast_gelu, X, on="cpu", report="notes.txt")


def test_an_export_spares_the_formulas_source(tilewright):
    Path("setup.py").write_text("import tilewright as tw\n@tw.operator\ndef f(x): return 2 * x\n")
    assert "own source" in tilewright("export setup.py:f . --layout direct --force", status=2)


def test_a_name_that_the_format_would_lose_is_refused(tilewright):
    np.savez("m.npz", __metadata__=X)
    save_file({"a\0b": X}, "n.safetensors")
    before = contents()
    for files in "m.npz -o m.safetensors", "n.safetensors -o n.npz":
        assert "cannot hold a tensor named" in tilewright(
            f"run foreach_round_off_number {files}", status=2
        )
    assert contents() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems insist on UTF-8 names")
@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_file_names_that_are_not_utf8(tilewright, suffix):
    name = os.fsdecode("输".encode("gbk"))
    np.save(name, X)
    tilewright(f"run foreach_round_off_number {name}.npy -o {name}{suffix}")
    np.testing.assert_equal(read_tensors(Path(name + suffix)), {r"\xca\xe4": np.floor(X)})


@pytest.mark.parametrize("file", ["w.npz:x", "w.npz", "w.safetensors:x", "w.safetensors"])
def test_tensors_that_are_not_needed_are_not_read(tilewright, file):
    tensors = {"large": np.zeros(32 << 20, np.uint8), "x": X}
    np.savez("w.npz", **tensors) if "npz" in file else save_file(tensors, "w.safetensors")
    tilewright("run m.py:twice x.npy -o y.safetensors")  # so that all is imported
    tracemalloc.start()
    tilewright(f"run m.py:twice {file} -o y.safetensors")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20
    np.testing.assert_equal(load_file("y.safetensors"), {"out": 2 * X})
