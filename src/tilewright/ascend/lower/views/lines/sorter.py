"""Sorting the rows of a tile in UB: Sort32 makes runs of 32, and MrgSort joins four at a time.

Both put the highest score first, and keep equal scores in their order. They give *records*: a
float32 score, and a word that travels with it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from tilewright import kernel as k
from tilewright.ascend.isa.instructions.sorting import MrgSort, Sort32
from tilewright.ascend.lower.buffers import Buffer, buffer
from tilewright.ascend.lower.constants import LANES, WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.views.lines.tiles import Tiles
from tilewright.ascend.program import flow
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function

RUN = constant("SORT_RUN", 32, "elements that one repeat of Sort32 sorts")
RECORD_WORDS = constant("RECORD_WORDS", 2, "a score, and the word that is sorted with it")
RECORD_BYTES = RECORD_WORDS * WORD_BYTES
_WAYS = constant("MERGE_WAYS", 4, "lists that one MrgSort joins")
CYCLES_PER_REPEAT = 100  # of Sort32 and two rounds of MrgSort

# The records have two halves, and a round of merging goes from one to the other.
BUFFERS = (
    Buffer("records", 128),
    Buffer("scores", 32),
    Buffer("payloads", 32),
    Buffer("spare", 32),
    Buffer("chosen", 1),
)


def merge(target: k.Tensor, lists: list[tuple[k.Tensor, k.Number]]) -> None:
    MrgSort(target, 0, *(each for pair in lists for each in pair))


@dataclass(frozen=True)
class Sorter:
    core: Core

    @property
    def second_half(self) -> k.Scalar:
        half: k.Scalar = self.core.stage.tileLength * RECORD_WORDS
        return half

    @kernel_function
    def SortRows(self, rows: k.Scalar, columns: k.Scalar, wanted: k.Scalar) -> None:
        """Sort the scores with their payloads. Each row of the records starts with its `wanted`
        highest. The padding comes last."""
        pitch, records = self.core.stage.pitch, buffer(self.core, "records")
        scores, count = buffer(self.core, "scores"), k.let("count", rows * pitch)
        with k.when(columns < pitch):
            self._pad(scores, rows, columns)
        k.comment("Start in the half from which the rounds lead to the first.")
        half, run = k.var("start", 0), k.var("run", RUN)
        with k.loop_while(run < pitch):
            half.set(self.second_half - half)
            run.set(run * _WAYS)
        Sort32(records[half], scores, buffer(self.core, "payloads", k.uint32), count // RUN)
        run.set(RUN)
        with k.loop_while(run < pitch):
            for row in k.range(rows, name="row"):
                for column in flow.steps(0, pitch, run * _WAYS, "column"):
                    first = k.let("first", (row * pitch + column) * RECORD_WORDS)
                    lists: list[tuple[k.Tensor, k.Number]] = []
                    for way in range(_WAYS):
                        left = pitch - column - way * run
                        length = k.let("length", k.max(k.min(k.min(run, wanted), left), 0))
                        skipped = k.choose(length > 0, way * run * RECORD_WORDS, 0) if way else 0
                        lists.append((records[half + first + skipped], length))
                    merge(records[self.second_half - half + first], lists)
            half.set(self.second_half - half)
            run.set(run * _WAYS)

    def _pad(self, scores: k.Tensor, rows: k.Scalar, columns: k.Scalar) -> None:
        pitch, spare = self.core.stage.pitch, buffer(self.core, "spare")
        words, is_element = spare.ReinterpretCast(k.int32), buffer(self.core, "chosen", k.uint8)
        count = rows * pitch
        Tiles(self.core).CountUp(words, rows, pitch, pitch, -columns, 0, 1)
        k.Cast(spare, words, k.RoundMode.CAST_NONE, count)
        k.CompareScalar(is_element, spare, 0.0, k.CMPMODE.LT, k.align_up(count, LANES))
        k.Select(scores, is_element, scores, -math.inf, k.SELMODE.VSEL_TENSOR_SCALAR_MODE, count)
