from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tilewright as tw
from tests.support import run_python
from tilewright.cpu import cache, compiled
from tilewright.cpu.machine import Machine

CALL = """
    import sys, numpy as np, tilewright as tw
    result = tw.operator(lambda x: 2 * x + 1)(np.float32([3]))[0]
    print(result, "compiled" if "tilewright.cpu.codegen" in sys.modules else "cached")
"""


def call(folder):
    return run_python(CALL, TILEWRIGHT_CACHE_DIR=str(folder))


def test_a_damaged_cache_is_mended(tmp_path):
    assert (call(tmp_path), call(tmp_path)) == ("7.0 compiled", "7.0 cached")
    first, second = tmp_path.iterdir()
    whole = first.read_bytes()
    for damaged in b"", whole[:-9] + b"x" + whole[-8:], second.read_bytes():
        first.write_bytes(damaged)
        assert call(tmp_path) == "7.0 compiled"
    assert call(tmp_path) == "7.0 cached"


def test_an_unwritable_cache_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert call(tmp_path / "file" / "cache") == "7.0 compiled"


def test_processes_fill_one_cache_together(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert all(line.startswith("7.0 ") for line in pool.map(call, [tmp_path] * 4))
    assert {path.suffix for path in tmp_path.iterdir()} == {".cpu"}
    assert call(tmp_path) == "7.0 cached"


def test_the_key_covers_graph_cpu_and_version(monkeypatch):
    one, other = Machine("x86_64", "a", "+avx"), Machine("x86_64", "a", "-avx")
    keys = {cache.key_for("f", one), cache.key_for("g", one), cache.key_for("f", other)}
    monkeypatch.setattr(cache, "_compiler_version", lambda: "next")
    assert len(keys | {cache.key_for("f", one)}) == 4


def test_new_floats_and_sizes_do_not_compile():
    def calls(value, shape):
        x = np.ones(shape, np.float32)
        tw.softplus_v2_grad(x, x, beta=value, threshold=-value)
        tw.normalize(x, p=value, eps=value)

    calls(2.5, (4, 5))
    misses = compiled.address.cache_info().misses
    for value, shape in (3, (4, 5)), (0.3, (40, 2)), (-7.0, (2, 100_000)):
        calls(value, shape)
    assert compiled.address.cache_info().misses == misses


def test_import_is_light():
    code = "import sys, tilewright; print({'torch', 'jax', 'llvmlite', 'rich'} & set(sys.modules))"
    assert run_python(code) == "set()"
