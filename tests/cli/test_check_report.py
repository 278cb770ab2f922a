"""The page, in headless Chromium."""

import base64
import json
import os
import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
HOSTILE = "</title><script>alert(1)</script><img src=x onerror=alert(2)>{{7*7}}$\\x$&amp;"
KERNEL = f"""
from examples.kernels import RacyScale, scale

class Hostile(RacyScale):
    inputs = ["<b>$x^$"]  # {HOSTILE}

    def Tiling(self, host):
        self.tiling.length, self.tiling.factor = host.shape(self.inputs[0]).size, 2.1
        k.split_cores(self.tiling, self.tiling.length, 16, 3)
        host.launch(3)

    def CopyOut(self, offset, count):
        y = self.outQueue.DeQue(self.dtype)
        k.DataCopy(self.yGm[offset], y, k.align_down(count, 16))
        self.outQueue.FreeTensor(y)

from tilewright import kernel as k
Hostile.__name__ = {HOSTILE!r}
"""

pytestmark = pytest.mark.skipif(
    not CHROMIUM and os.environ.get("CI") != "true", reason="needs chromium on PATH"
)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def view(browser, tmp_path):
    """Open a page, which may neither log, nor ask, nor fetch, nor be wider than its window."""

    def open_page(name, width=1280):
        page, events = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
        for event in "console", "pageerror", "dialog", "request":
            page.on(event, lambda happening: events.append(getattr(happening, "url", happening)))
        page.goto((tmp_path / name).as_uri())
        assert [each for each in events if not str(each).startswith("data:")] == [page.url]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("script, img:not(figure img)").count() == 0
        return page

    return open_page


def captions(page):
    return page.locator("figcaption").all_inner_texts()


def test_a_failed_check_with_hostile_names(tilewright, view, tmp_path):
    (tmp_path / "<i>k.py").write_text(KERNEL)
    case = {"name": HOSTILE, "shapes": [[30001]], "dtypes": ["half"]}
    (tmp_path / "c.json").write_text(
        json.dumps([case, case | {"op": HOSTILE + " 2"}, case | {"op": "Other"}])
    )
    tilewright("check <i>k.py:Hostile --against <i>k.py:scale --cases c.json --report r.html", 1)
    view("r.html", width=390)
    page = view("r.html")
    assert page.title().startswith(f"FAIL: {HOSTILE}")
    for part in ".exhibit h2", "#skipped", ".source:has-text('<i>k.py')":
        assert HOSTILE in " ".join(page.locator(part).all_inner_texts())
    assert page.locator("#verdicts td.bad").inner_text() == "FAIL"
    assert captions(page) == [
        "Error against <b>$x^$",
        "Cores and tiles",
        "UB layout",
        "Pipe timeline of core 1",  # the slowest, since no core has stored the wrong value
    ]
    image = base64.b64decode(page.locator("img").first.get_attribute("src").partition(",")[2])
    assert b"&lt;b&gt;$x^$" in image


def test_a_passed_check(tilewright, view):
    tilewright("check lp_norm --shape 9,9 --dtype half -a p=2 -a dim=1 --on cpu --report r.html")
    page = view("r.html")
    assert page.locator("h1").inner_text() == "PASS lp_norm against its formula in float64"
    assert captions(page) == ["Error against expected value"]


def test_a_simulation_shows_each_finding_beside_its_line(tilewright, view, tmp_path):
    (tmp_path / "k.py").write_text("from examples.kernels import RacyScale")
    tilewright("sim k.py:RacyScale --shape 9999 --report r.html", 1)
    finding = view("r.html").locator(".finding").first
    assert "error race" in finding.inner_text()
    assert "k.Muls(x, x, 1.0, count)" in finding.locator(".marked").first.inner_text()


def test_the_margin_has_each_lines_calls_and_its_advice(tilewright, view, tmp_path):
    (tmp_path / "k.py").write_text("from examples.tuning import Naive")
    tilewright("sim k.py:Naive --shape 16384 --report r.html")
    page = view("r.html", width=400)
    load = page.locator(".margins tr.marked", has_text="DataCopyPad").inner_text().split()
    assert (load[1:3], load[-1]) == (["MTE2", "64"], "small-copies")


def test_a_simulation_with_a_formula_and_an_estimate(tilewright, view):
    tilewright("sim ForeachRoundOffNumber --shape 999 -a roundMode=2 --report r.html")
    assert captions(view("r.html"))[:2] == ["Error against x", "Cores and tiles"]
    tilewright("sim fast_gelu --shape 99999,99999 --estimate --report r.html")
    assert captions(view("r.html")) == ["UB layout", "Pipe timeline of core 0"]
