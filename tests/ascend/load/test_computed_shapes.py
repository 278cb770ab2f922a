from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilewright as tw
from tilewright import errors

NUMBERS = np.random.default_rng(0).integers(-7, 8, 64)


def run(claimed=0, count=64):
    op = tw.load(Path(__file__).parent / "projects" / "positives")
    x = NUMBERS[:count].astype(ml_dtypes.int4)
    out = np.full(64, 9, np.float32), np.empty_like(x)
    return tw.simulate(op, x, np.array([claimed], np.int32), out=out, strict=False), out


def test_an_output_has_the_shape_that_the_kernel_stores():
    (result, (room, _)), positives = run(), NUMBERS[NUMBERS > 0]
    assert result.findings == []
    assert result.output[0].tolist() == positives[:, None].tolist()
    assert room.tolist() == [*positives, *[9] * (64 - positives.size)]


def test_int4_tensors_are_packed_for_the_kernel():
    assert run()[0].output[1].astype(int).tolist() == (-NUMBERS).tolist()
    with pytest.raises(errors.ShapeError, match="x has 63 int4 elements"):
        run(count=63)


@pytest.mark.parametrize(
    ("claimed", "kind", "words"),
    [
        (-1, "unwritten-output", "no core stores a whole shape for y"),
        (1, "unwritten-output", f"element {(NUMBERS > 0).sum()} is not written"),
        (64, "overrun", "has only 256 bytes"),
    ],
)
def test_a_wrong_shape_is_an_error(claimed, kind, words):
    (finding,) = run(claimed)[0].findings
    assert (finding.kind, finding.severity) == (kind, "error")
    assert words in finding.message
