"""Which cases of a file run, by which thresholds, and what the verdict says of the rest."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tilewright as tw
from tilewright.errors import ExportError
from tilewright.verify import targets

FORMULAS = """
import tilewright as tw
from tilewright import lang

same = tw.operator(lambda x: x + 0)
off = tw.operator(lambda x: 1.002 * x)
nearly = tw.operator(lambda x: (1 + 2**-23) * x)

@tw.operator
def gelu(x, *, approximate="none"):
    return lang.switch(approximate, {"none": x, "true": 2 * x})
"""
TABLE = """operator,case_id,input_shape,dtype,attrs,value_range
Copy,1,"[[32, 32]]",float32,{},"[1, 2]"
Copy,2,"[[8192, 8192]]",float32,{},"[1, 2]"
Copy,3,"[[7]]",float32,{},"[1, 2)"
"""
OFF = "check m.py:off --against m.py:same --cases cases.csv --on cpu --case 1"


@pytest.fixture(autouse=True)
def _files(tilewright):
    Path("m.py").write_text(FORMULAS)
    Path("cases.csv").write_text(TABLE)


def write_cases(*attributes, op="softplus_v2"):
    rows = [{"op": op, "shapes": [[2]], "dtypes": ["float32"], "attrs": a} for a in attributes]
    Path("c.jsonl").write_text("\n".join(map(json.dumps, rows)))


def write_prototype(thresholds, name="Copy"):
    Path("proto.yaml").write_text(f"operator: {{name: {name}, precision_thresholds: {thresholds}}}")


@pytest.mark.parametrize(
    ("op", "name", "attribute", "text"),
    [
        ("foreach_round_off_number", "foreach_round_off_number", "round_mode", "none"),
        ("m.py:gelu", "Gelu", "approximate", "none"),
        ("m.py:gelu", "Gelu", "approximate", "true"),
    ],
)
def test_a_word_that_names_a_choice_stays_text(tilewright, op, name, attribute, text):
    write_cases({attribute: text}, op=name)
    report = json.loads(tilewright(f"check {op} --cases c.jsonl --on cpu --json"))
    assert report["cases"][0]["attributes"] == {attribute: text}


def test_rows_that_do_not_fit_the_operator_are_all_named(tilewright):
    write_cases({}, {"betta": 2}, {"beta": "big"})
    message = tilewright("check softplus_v2 --cases c.jsonl --on cpu", 2)
    assert "line 2: softplus_v2 has no attribute betta; its attributes are beta," in message
    assert "line 3: beta='big' is not valid" in message
    assert "PASS: 1 passed" in tilewright("check --cases c.jsonl --on cpu --case 'line 1'")


def test_a_row_with_too_few_inputs_does_not_fit(tilewright):
    write_cases({}, op="fast_gelu_grad")
    assert "line 1: it has 1 inputs" in tilewright("check --cases c.jsonl", 2)


@pytest.mark.parametrize(
    ("options", "ran"), [("--case 3", "3"), ("--case 1,3", "13"), ("--max-elements 1024", "13")]
)
def test_cases_can_be_picked_and_capped(tilewright, options, ran):
    report = json.loads(tilewright(f"check m.py:same --cases cases.csv --on cpu --json {options}"))
    assert "".join(c["case"][0] for c in report["cases"] if c["status"] == "passed") == ran
    assert report["counts"]["skipped"] == 3 - len(ran)


def test_a_case_that_does_not_exist_cannot_be_picked(tilewright):
    assert "has no case '9'" in tilewright("check m.py:same --cases cases.csv --case 1,9", 2)


def test_generated_cases_can_be_picked_too():
    result = tw.check(tw.fast_gelu, on="cpu", dtypes="float32", only=["zeros", "ties"])
    assert result.counts["passed"] == 2


def test_the_thresholds_of_a_task_apply(tilewright):
    assert "above 1.22e-04" in tilewright(OFF, 1)
    write_prototype("{float32: 0.005, complex64: 1}")
    assert "proto.yaml (applied): float32 0.005" in tilewright(OFF)
    tilewright(f"{OFF} --rule mere:0.001", 1)
    write_prototype("{float32: 0.005}", "Other")
    tilewright(OFF, 1)
    write_prototype("{float32: loose}")
    assert "proto.yaml: in precision_thresholds" in tilewright(OFF, 2)


def test_a_threshold_of_zero_means_equal_and_is_repeated(tilewright):
    write_prototype("{float32: 0}")
    printed = tilewright(OFF.replace("off", "nearly"), 1)
    tilewright(printed.partition("repeat: tilewright ")[2].splitlines()[0], 1)


def test_every_form_of_the_verdict_names_a_target_on_which_nothing_ran(tilewright):
    words = "check fast_gelu --dtype float64 --shape 3"
    printed = tilewright(f"{words} --junit out.xml --report out.html")
    assert printed.endswith("14 passed, 0 failed, 14 skipped; nothing ran on sim\n")
    assert json.loads(tilewright(f"{words} --json"))["not_run"] == {"sim": ["fast_gelu"]}
    assert ElementTree.parse("out.xml").findtext("*/system-err") == "nothing ran on sim"
    assert "nothing ran on sim" in Path("out.html").read_text()
    assert "nothing ran on sim" in repr(tw.check(tw.fast_gelu, dtypes="float64", shapes=[(3,)]))


def test_a_target_that_refuses_leaves_the_others_their_verdicts(tilewright, monkeypatch):
    def refuse(*args, **options):
        raise ExportError("it cannot be exported")

    monkeypatch.setattr(targets, "export", refuse)
    words = "check m.py:same --on cpu,sim,ascendc --cases cases.csv --case 3 --junit out.xml"
    assert "no case can run on ascendc\n  1 skipped: the operator name" in tilewright(words, 2)
    cases = ElementTree.parse("out.xml").findall("*/testcase")
    assert [case[0].tag for case in cases[-3:]] == ["system-out", "system-out", "skipped"]
