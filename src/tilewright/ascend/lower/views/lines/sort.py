"""The code of a stable sort, or of its first k elements, of lines that are dense in memory.

A tile has as many whole lines as fit. A longer line is cut into parts, whose first k records go
to the workspace. Rounds of merging then join neighbouring lists, between the workspace's two
halves, until each line has one.
"""

from __future__ import annotations

from collections.abc import Mapping

from tilewright import kernel as k
from tilewright.ascend.lower.constants import LANES, WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.code import HostTask
from tilewright.ascend.lower.views.lines import base, sorter
from tilewright.ascend.lower.views.lines.sort_keys import SortWork
from tilewright.ascend.lower.views.lines.sorter import RECORD_BYTES, RECORD_WORDS, RUN, Sorter
from tilewright.ascend.lower.views.lines.tiles import gather_words
from tilewright.ascend.lower.work import Operand
from tilewright.ascend.program.definition import kernel_function
from tilewright.ir.symbols import Symbol

_FIRST_RESULT = 1  # its slot


class SortCode(base.LineCode):
    work: SortWork

    def __init__(self, core: Core, work: SortWork, label: str) -> None:
        super().__init__(core, work, label)
        self._sorter = Sorter(core)
        self._start = self.formula({"scores": Symbol(work.score), "payloads": Symbol(work.payload)})
        self._finish = self.formula({f"result{n}": Symbol(r) for n, r in enumerate(work.results)})
        self.arrange(sorter.BUFFERS)

    @property
    def costs(self) -> Costs:
        return self.costs_of(sorter.CYCLES_PER_REPEAT)

    @staticmethod
    def tile(task: HostTask) -> k.Scalar:
        record = task.record
        outer, room = base.choose_extents(task, lambda _: True), base.size_tile(task, LANES)
        length, lines = record.axisLength, k.let("allLines", outer * record.lineNum)
        record.resultLength = task.entry(_FIRST_RESULT)[table.INDEXED_LENGTH]
        cores = base.useful_cores(task, lines * k.align_up(length, RUN))
        record.pitch = base.even_part(length, room, RUN)
        record.partNum = k.ceil_div(length, record.pitch)
        record.splitsSteps = (record.partNum > 1) & (record.resultLength > 0)
        record.tileRows = base.lines_per_tile(task, outer, cores, room // record.pitch)
        with k.when(record.splitsSteps):
            record.tileRows = 1
            kept = k.min(record.resultLength, record.pitch)
            task.reserve(2 * lines * record.partNum * kept * RECORD_BYTES)
        record.groupNum = outer * k.ceil_div(record.lineNum, record.tileRows)
        most = k.choose(record.splitsSteps, cores if task.core.has_sync_all else 1, cores)
        return k.choose(record.resultLength > 0, k.min(most, record.groupNum * record.partNum), 0)

    def run(self) -> None:
        stage = self.core.stage
        for job in k.range(*self.core.share(stage.groupNum * stage.partNum), name="job"):
            self.SortPart(job)
        with k.when(stage.splitsSteps):
            self.MergeParts()

    @property
    def _kept(self) -> k.Scalar:
        """The records that each part has in the workspace."""
        return k.min(self.core.stage.resultLength, self.core.stage.pitch)

    def _move(self, target: k.Tensor, source: k.Tensor, records: k.Number) -> None:
        words = records * RECORD_WORDS
        self.tiles.MoveRows(target, source, 1, words, words, words)

    def _slot(self, record: k.Number) -> k.Tensor:
        slot: k.Tensor = self.core.members.slots[record * RECORD_WORDS]
        return slot

    @kernel_function
    def SortPart(self, job: k.Scalar) -> None:
        stage, source = self.core.stage, self.work.source
        inputs, pitch = self.layout.transfer([source]), stage.pitch
        places, rows = self.lines_of(job // stage.partNum, stage.tileRows)
        first = k.let("first", job % stage.partNum * pitch)
        columns = k.let("columns", k.min(pitch, stage.axisLength - first))
        self.load(source, places[source][first], (rows, columns, self.across_lines(source), pitch))
        self.tiles.CountUp(self.words("spare"), rows, pitch, pitch, first, 0, 1)
        loaded = inputs.dequeue()
        self.compute(self._start, rows * pitch, source=inputs.all_tiles(loaded)[source])
        inputs.free(loaded)
        self._sorter.SortRows(rows, columns, stage.resultLength)
        with k.when(stage.splitsSteps):
            k.PipeBarrier(k.Pipe.ALL)
            kept = k.min(self._kept, columns)
            self._move(self._slot(job * self._kept), self.layout.get("records"), kept)
            k.PipeBarrier(k.Pipe.ALL)
        with k.otherwise():
            self._store(places, 0, rows, stage.resultLength)

    def _store(
        self, places: Mapping[Operand, k.Tensor], first: k.Number, rows: k.Number, columns: k.Number
    ) -> None:
        """Make results of the first records of each row."""
        pitch = k.let("pitch", k.align_up(columns, self.core.block_length))
        self.Unpack(rows, columns, pitch)
        for each in self.work.writes:
            self.store(each, places[each][first], (rows, columns, self.across_lines(each), pitch))

    @kernel_function
    def Unpack(self, rows: k.Scalar, columns: k.Scalar, pitch: k.Scalar) -> None:
        """Part the records into scores and payloads, and make the results' tiles of those."""
        outputs, offsets = self.layout.transfer(self.work.writes), self.words("spare")
        row_bytes, count = self.core.stage.pitch * RECORD_BYTES, k.let("count", rows * pitch)
        self.tiles.CountUp(offsets, rows, columns, pitch, 0, row_bytes, RECORD_BYTES)
        for name, start in ("scores", 0), ("payloads", WORD_BYTES):
            if name in self._finish.tiles:
                gather_words(self.words(name), self.words("records"), offsets, count, start)
        made = outputs.allocate()
        tiles = {f"result{n}": outputs.all_tiles(made)[o] for n, o in enumerate(self.work.writes)}
        self.compute(self._finish, count, **tiles)
        outputs.enqueue(made)

    @kernel_function
    def MergeParts(self) -> None:
        """Join the parts of each line, and store the results."""
        stage, kept = self.core.stage, k.let("kept", self._kept)
        half_records = k.let("halfRecords", stage.groupNum * stage.partNum * kept)
        half, parts = k.var("start", 0), k.var("parts", 1)  # `parts` make up each list
        with k.loop_while(parts < stage.partNum):
            self.wait_for_cores()
            pairs = k.let("pairs", k.ceil_div(stage.partNum, 2 * parts))
            for job in k.range(*self.core.share(stage.groupNum * pairs), name="job"):
                part = k.let("part", job % pairs * 2 * parts)
                at = k.let("at", (job // pairs * stage.partNum + part) * kept)
                ends = half_records - half + at, half + at, half + at + parts * kept
                self.MergeLists(*ends, part * stage.pitch, parts * stage.pitch)
            half.set(half_records - half)
            parts.set(parts * 2)
        self.wait_for_cores()
        tiles = k.let("tiles", k.ceil_div(stage.resultLength, stage.pitch))
        for job in k.range(*self.core.share(stage.groupNum * tiles), name="job"):
            places, _ = self.lines_of(job // tiles, stage.tileRows)
            first = job % tiles * stage.pitch
            columns = k.let("columns", k.min(stage.pitch, stage.resultLength - first))
            line = self._slot(half + job // tiles * stage.partNum * kept + first)
            self._move(self.layout.get("records"), line, columns)
            k.PipeBarrier(k.Pipe.ALL)
            self._store(places, first, 1, columns)
            k.PipeBarrier(k.Pipe.ALL)

    @kernel_function
    def MergeLists(
        self, target: k.Scalar, left: k.Scalar, right: k.Scalar, position: k.Scalar, span: k.Scalar
    ) -> None:
        """Merge the lists of the `span` elements from `position` on, and of the next as many.
        If a block of each is merged, the first block of the result is final."""
        stage, records = self.core.stage, self.layout.get("records")
        block, merged = k.let("block", stage.tileLength // 2), records[self._sorter.second_half]
        border = k.let("border", position + span)
        firsts, ends = [k.var("leftNext", left), k.var("rightNext", right)], []
        for start, covered in (left, position), (right, border):
            length = k.min(k.min(span, stage.resultLength), k.max(stage.axisLength - covered, 0))
            ends.append(k.let("end", start + length))
        total = k.let("total", k.min(stage.resultLength, ends[0] - left + ends[1] - right))
        done = k.var("done", 0)
        with k.loop_while(done < total):
            lists: list[tuple[k.Tensor, k.Number]] = []
            for number, (first, end) in enumerate(zip(firsts, ends, strict=True)):
                room = records[number * stage.tileLength]
                length = k.let("length", k.min(block, end - first))
                lists.append((room, length))
                with k.when(length > 0):
                    self._move(room, self._slot(first), length)
            k.PipeBarrier(k.Pipe.ALL)
            sorter.merge(merged, [*lists, (records, 0), (records, 0)])
            k.PipeBarrier(k.Pipe.ALL)
            count = k.let("count", k.min(block, total - done))
            self._move(self._slot(target + done), merged, count)
            done.set(done + count)
            with k.when(done < total):
                from_left = self._count_before(merged, count, border)
                firsts[0].set(firsts[0] + from_left)
                firsts[1].set(firsts[1] + count - from_left)
        k.PipeBarrier(k.Pipe.ALL)

    def _count_before(self, records: k.Tensor, count: k.Scalar, border: k.Scalar) -> k.Scalar:
        """How many of these records come from positions before the border."""
        offsets, words = self.words("spare"), self.words("payloads")
        floats, unsigned = self.layout.get("scores"), words.ReinterpretCast(k.uint32)
        k.CreateVecIndex(offsets, 0, count)
        k.Muls(offsets, offsets, RECORD_BYTES, count)
        gather_words(words, records, offsets, count, WORD_BYTES)
        k.comment("A payload's top bit is no part of its position.")
        k.ShiftLeft(unsigned, unsigned, 1, count)
        k.ShiftRight(unsigned, unsigned, 1, count)
        k.Adds(words, words, -k.min(border, self.core.stage.axisLength), count)
        k.ShiftRight(unsigned, unsigned, 31, count)
        k.Cast(floats, words, k.RoundMode.CAST_NONE, count)
        total = self.layout.get("payloads")
        k.ReduceSum(total, floats, self.layout.get("spare"), count)
        return k.let("fromLeft", k.to_int(total.GetValue(0)))
