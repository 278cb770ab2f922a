"""A scatter along lines that are dense in memory, on a vector unit that can only gather.

One core owns each tile of the target, and takes the updates of its lines a tile at a time:

1. It sorts them by their indices. The sort is stable, so equal ones keep their order.
2. It combines those with equal indices into the first of them, in rounds that reach 1, 2, 4... on.
3. Each element of the target looks for its own index among them, by bisection.

No index is ever used as an address. Where a sum has too few tiles for the cores, they also share
the updates, and add their tiles to the target with atomics.
"""

from __future__ import annotations

import math
from contextlib import nullcontext

from tilewright import kernel as k
from tilewright.ascend.lower.constants import FLOATS_PER_BLOCK, LANES, WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.code import HostTask
from tilewright.ascend.lower.views.lines import base, sorter
from tilewright.ascend.lower.views.lines.scatter_tasks import ScatterWork
from tilewright.ascend.lower.views.lines.sorter import RECORD_BYTES, RUN, Sorter
from tilewright.ascend.lower.views.lines.tiles import copy_words, gather_words
from tilewright.ascend.lower.views.lines.updating import TARGET, Updating
from tilewright.ascend.program import flow
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function

_TOP = constant("TOP_SCORE", 0x7F000000, "less an index, the bits of a normal float: its score")
_SEARCH_CYCLES = 200  # for each repeat: a dozen rounds of bisection, with a Gather in each


class ScatterCode(Updating):
    def __init__(self, core: Core, work: ScatterWork, label: str) -> None:
        super().__init__(core, work, label)
        self.arrange([*sorter.BUFFERS, *self.buffers("terms")])

    @property
    def costs(self) -> Costs:
        costs = self.costs_of(sorter.CYCLES_PER_REPEAT + _SEARCH_CYCLES)
        return costs._replace(hasAtomics=self.work.has_atomics)

    @staticmethod
    def tile(task: HostTask) -> k.Scalar:
        record, unit = task.record, task.core.block_length
        outer, room = base.choose_extents(task, lambda _: True), base.size_tile(task, LANES)
        length = record.axisLength
        record.resultLength = task.entry(TARGET)[table.INDEXED_LENGTH]
        record.pitch = base.even_part(length, room, RUN)
        record.tileColumns = base.even_part(record.resultLength, room, unit)
        widest = k.let("widest", k.max(record.pitch, record.tileColumns))
        across = k.let("targetTiles", k.ceil_div(record.resultLength, record.tileColumns))
        along = k.let("sourceTiles", k.ceil_div(length, record.pitch))
        cores = base.useful_cores(task, outer * record.lineNum * across * along * widest)
        record.tileRows = base.lines_per_tile(task, outer, cores, room // widest)
        record.groupNum = outer * k.ceil_div(record.lineNum, record.tileRows) * across
        parts = k.choose(task.costs.hasAtomics, k.max(cores // k.max(record.groupNum, 1), 1), 1)
        record.partLength = k.ceil_div(k.max(along, 1), parts) * record.pitch
        record.partNum = k.ceil_div(length, record.partLength)
        return k.min(cores, record.groupNum * record.partNum)

    def run(self) -> None:
        stage = self.core.stage
        for job in k.range(*self.core.share(stage.groupNum * stage.partNum), name="job"):
            self.UpdateTile(job // stage.partNum, job % stage.partNum * stage.partLength)

    @kernel_function
    def UpdateTile(self, group: k.Scalar, firstUpdate: k.Scalar) -> None:
        stage, target, (result,) = self.core.stage, self.work.reads[TARGET], self.work.writes
        across = k.let("across", k.ceil_div(stage.resultLength, stage.tileColumns))
        places, rows = self.lines_of(group // across, stage.tileRows)
        first = k.let("first", group % across * stage.tileColumns)
        columns = k.let("columns", k.min(stage.tileColumns, stage.resultLength - first))
        rectangle = rows, columns, self.across_lines(target), stage.tileColumns
        is_shared = (stage.partNum > 1) & self.work.has_atomics
        if self.work.has_atomics:
            with k.when(is_shared):
                zero = -0.0 if target.dtype == k.float32 else 0  # adding -0 changes nothing
                k.Duplicate(self.layout.get("held", target.dtype), zero, rows * stage.tileColumns)
        with k.otherwise() if self.work.has_atomics else nullcontext():
            self.take(target, places[target][first], rectangle)
        end = k.let("end", k.min(firstUpdate + stage.partLength, stage.axisLength))
        for start in flow.steps(firstUpdate, end, stage.pitch, "update"):
            updates = k.let("updates", k.min(stage.pitch, end - start))
            for each in self.work.reads[:TARGET]:
                stride = self.across_lines(each)
                self.take(each, places[each][start], (rows, updates, stride, stage.pitch))
            self.SortUpdates(rows, updates)
            if self.work.combine:
                self.CombineEquals(rows, updates)
            self.Search(rows, updates, first)
        if self.work.has_atomics:
            with k.when(is_shared):
                k.SetAtomicAdd(result.dtype)
        self.give(places[result][first], rectangle)
        if self.work.has_atomics:
            k.SetAtomicNone()

    @property
    def _row_step(self) -> k.Scalar:
        """Rows get scores of their own, so that updates of different lines are never equal."""
        stage = self.core.stage
        return k.choose(stage.tileRows > 1, -(stage.resultLength + 2), 0)

    @kernel_function
    def SortUpdates(self, rows: k.Scalar, updates: k.Scalar) -> None:
        """Put the scores and the terms of each row in the order of their indices."""
        stage, count = self.core.stage, k.let("count", rows * self.core.stage.pitch)
        scores, payloads, spare = map(self.words, ("scores", "payloads", "spare"))
        k.comment("An index that is out of range gets a score that no element looks for.")
        k.Maxs(scores, self.words("wanted"), -1, count)
        k.Mins(scores, scores, stage.resultLength, count)
        self.tiles.CountUp(spare, rows, stage.pitch, stage.pitch, _TOP, self._row_step, 0)
        k.Sub(scores, spare, scores, count)
        self.tiles.CountUp(payloads, 1, count, count, 0, 0, WORD_BYTES)
        Sorter(self.core).SortRows(rows, updates, stage.pitch)
        k.Muls(spare, payloads, RECORD_BYTES // WORD_BYTES, count)
        gather_words(scores, self.words("records"), spare, count)
        gather_words(self.words("found"), self.words("records"), spare, count, WORD_BYTES)
        for terms, unsorted in self.pairs("terms", "others"):
            gather_words(terms, unsorted, self.words("found"), count)

    @kernel_function
    def CombineEquals(self, rows: k.Scalar, updates: k.Scalar) -> None:
        """Combine each term with all that follow it and have its score."""
        count, scores = k.let("count", rows * self.core.stage.pitch), self.words("scores")
        k.Duplicate(self.layout.get("scores")[count], -math.inf, LANES)
        own = {"wanted": scores} | self.named("held", "terms")
        moved = {"found": scores} | self.named("others", "terms")
        apart = k.var("apart", 1)
        with k.loop_while(apart < updates):
            length = k.let("length", k.align_up(count - apart, FLOATS_PER_BLOCK))
            with k.when(apart < FLOATS_PER_BLOCK):
                k.comment("An operand must start on a block, so shorter moves are gathered.")
                for name, words in moved.items():
                    offsets = self.words("payloads")
                    gather_words(self.words(name), words, offsets, length, apart * WORD_BYTES)
                self.compute(self.merge, length, **own)
            with k.otherwise():
                self.compute(self.merge, length, **own, **{n: w[apart] for n, w in moved.items()})
            for terms, merged in self.pairs("terms", "merged"):
                copy_words(terms, merged, length)
            apart.set(apart * 2)

    @kernel_function
    def Search(self, rows: k.Scalar, updates: k.Scalar, first: k.Scalar) -> None:
        """Apply each element's update, if it has one: the first if they combine, else the last."""
        stage, combines = self.core.stage, self.work.combine is not None
        width, count = stage.tileColumns, k.let("count", rows * stage.tileColumns)
        places, limits, probes = map(self.words, ("payloads", "records", "spare"))
        scores, found, wanted = map(self.layout.get, ("scores", "found", "wanted"))
        is_passed, last = self.layout.get("chosen", k.uint8), (updates - 1) * WORD_BYTES
        own_scores = _TOP - first, self._row_step, -1
        self.tiles.CountUp(self.words("wanted"), rows, width, width, *own_scores)
        row_bytes = stage.pitch * WORD_BYTES
        self.tiles.CountUp(places, rows, width, width, last if combines else 0, row_bytes, 0)
        k.Adds(limits, places, -last if combines else last, count)
        step = k.var("step", 1)
        with k.loop_while(step < updates):
            step.set(step * 2)
        with k.loop_while(step > 1):
            step.set(step // 2)
            k.Adds(probes, places, (-step if combines else step) * WORD_BYTES, count)
            (k.Max if combines else k.Min)(probes, probes, limits, count)
            gather_words(found, scores, probes, count)
            mode = k.CMPMODE.LE if combines else k.CMPMODE.GE
            k.Compare(is_passed, found, wanted, mode, k.align_up(count, LANES))
            kept, probed = self.layout.get("payloads"), self.layout.get("spare")
            k.Select(kept, is_passed, probed, kept, k.SELMODE.VSEL_TENSOR_TENSOR_MODE, count)
        for picked, words in [(found, scores), *self.pairs("others", "terms")]:
            gather_words(picked, words, places, count)
        self.compute(self.merge, count)
        for held, merged in self.pairs("held", "merged"):
            copy_words(held, merged, count)
