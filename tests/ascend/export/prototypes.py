"""Writes prototypes for tests."""

import json

import tilewright as tw

FLOATS = ["fp16", "float"]


def tensor(name, types=FLOATS, kind="required"):
    return {"name": name, "param_type": kind, "type": types}


def attribute(name, kind, *default):
    stated = {"param_type": "optional", "default_value": default[0]} if default else {}
    return {"name": name, "param_type": "required", "type": kind} | stated


def export(op, folder, inputs, outputs, attributes=(), *, called="Prescribed", **options):
    record = {"op": called, "input_desc": inputs, "output_desc": outputs, "attr": attributes}
    (folder / "op.json").write_text(json.dumps([record]))
    return tw.export(op, folder / "project", prototype=folder / "op.json", **options)
