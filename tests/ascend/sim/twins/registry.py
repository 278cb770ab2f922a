"""Each rule has a clean kernel, and a twin in which `broken` changes one line."""

import pytest

from tilewright import kernel as k

TWINS = []


def twin(kind, message, **options):
    def register(body):
        TWINS.append(pytest.param(body, kind, message, options, id=body.__name__))

    return register


def flag(event):
    k.SetFlag(event, 0)
    k.WaitFlag(event, 0)


def unless(broken, call, *args):
    if not broken:
        call(*args)
