"""Runs the manual: each page's Python blocks and `$ tilewright` lines, in order."""

import re
import shlex
from pathlib import Path

import pytest

from docs import api_reference
from tilewright.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_commands(block, capsys):
    """What the page shows must be printed, but for `...` and the width of spaces.

    A command must succeed, unless it ends in a comment such as `# exit status 1`.
    """
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        program, *args = shlex.split(command, comments=True)
        assert program == "tilewright", f"{command}: other programs belong in an sh block"
        stated = re.search(r"# exit status (\d)$", command)
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(args)
        printed = " ".join("".join(capsys.readouterr()).split())
        assert ended.value.code == (int(stated[1]) if stated else 0), f"{command}: {printed}"
        for part in re.split(r"\.\.\.|\n", shown):
            assert " ".join(part.split()) in printed, command


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    namespace = {"__name__": "example"}
    for number, (kind, block) in enumerate(BLOCK.findall(page.read_text())):
        if kind == "console":
            run_commands(block, capsys)
        else:
            file = tmp_path / f"example_{number}.py"  # so that errors can quote their line
            file.write_text(block)
            exec(compile(block, str(file), "exec"), namespace)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_api_reference_is_current():
    is_current = api_reference.PAGE.read_text() == api_reference.page()
    assert is_current, "run python docs/api_reference.py"


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_the_readme_lists_every_page(readme):
    text = (ROOT / readme).read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text] == []


def test_the_two_readmes_have_the_same_links_and_figures():
    def facts(name):
        text = prose(ROOT / name)
        links = set(re.findall(r"\]\((?!README)(.*?)\)", text))
        return links, set(re.findall(r"\d[\d.]*\d", text))

    assert facts("README.md") == facts("README.zh-CN.md")
