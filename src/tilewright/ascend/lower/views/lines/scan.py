"""Running sums and extremes, of lines that lie side by side in memory.

A tile has a line in each column. Rows 1, 2, 4... apart are combined in turn, so every instruction
works on nearly the whole tile. The last row is carried into the next tile, as its row 0.

Where lines are few and long, cores share them. Each first sweeps its part for the total alone,
and then again, starting from the totals of the parts before it.
"""

from __future__ import annotations

from collections.abc import Mapping

from tilewright import kernel as k
from tilewright.ascend.lower.buffers import Buffer
from tilewright.ascend.lower.constants import LANES, WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.views.code import HostTask
from tilewright.ascend.lower.views.lines import base
from tilewright.ascend.lower.views.lines.scan_tasks import ScanWork
from tilewright.ascend.lower.views.lines.tiles import copy_words
from tilewright.ascend.lower.views.lines.words import Words, converted, tile
from tilewright.ascend.lower.work import Operand
from tilewright.ascend.program import flow
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function
from tilewright.ir import dtypes
from tilewright.ir.nodes import Op
from tilewright.ir.term import Term

_LEAST_COLUMNS = constant("LEAST_SCAN_COLUMNS", 32, "fewer waste most of each GM request")
_LEAST_ROWS = constant("LEAST_SCAN_ROWS", 8, "with fewer, the carried row costs too much")
_LEAST_PARTS = constant("LEAST_SCAN_PARTS", 3, "a shared line is swept twice, so 2 gain nothing")
_MOST_WORDS = constant("MOST_SCAN_WORDS", 3, "in a line's total: two of a value, and its position")
_USUAL_ROUNDS = 6  # for a tile of 64 rows

# For each operand, where a tile starts in it, and the tile's rectangle.
Moves = Mapping[Operand, tuple[k.Tensor, base.Rectangle]]


def share_lines(task: HostTask, cores: k.Scalar, most_parts: k.Number) -> k.Scalar:
    """Host code that cuts the lines into parts, if cores are left over. Gives the cores used."""
    record, length = task.record, task.record.axisLength
    parts = k.min(cores // record.groupNum, k.min(length, most_parts))
    record.splitsSteps = (parts >= _LEAST_PARTS) & task.core.has_sync_all
    record.partLength = k.ceil_div(k.max(length, 1), k.choose(record.splitsSteps, parts, 1))
    record.partNum = k.ceil_div(length, record.partLength)
    with k.when(record.splitsSteps):
        task.reserve(cores * _MOST_WORDS * WORD_BYTES * record.pitch)
    return k.min(cores, record.groupNum * record.partNum)


class ScanCode(base.LineCode):
    """Each buffer of the running state has two halves, and a round goes from one to the other."""

    work: ScanWork

    def __init__(self, core: Core, work: ScanWork, label: str) -> None:
        super().__init__(core, work, label)
        sums = work.values if work.op is Op.CUMSUM else None
        words = Words.holding((sums or work.source).dtype)
        self.suffixes = words.names("") + (["Position"] if work.indices else [])
        self._start = self.formula(words.written("running", tile("source", work.source.dtype)))
        self.combine = self.formula(self._combined(words))
        results = {}
        if work.values:
            results["values"] = converted(words.read("running"), work.values.dtype)
        if work.indices:
            results["indices"] = converted(tile("runningPosition", k.int32), work.indices.dtype)
        self._finish = self.formula(results)
        self.arrange(self.buffers(), depth=2)

    def buffers(self) -> list[Buffer]:
        return [Buffer(f"running{suffix}", 64) for suffix in self.suffixes]

    def _combined(self, words: Words) -> dict[str, Term]:
        earlier, later = words.read("earlier"), words.read("later")
        if self.work.op is Op.CUMSUM:
            return words.written("running", earlier + later)
        wins = later >= earlier if self.work.op is Op.CUMARGMAX else later <= earlier
        if dtypes.is_float(words.dtype):
            wins = wins | ~(later == later)
        results = {}
        for suffix in self.suffixes:
            dtype = k.int32 if suffix else words.dtype
            options = tile(f"later{suffix}", dtype), tile(f"earlier{suffix}", dtype)
            results[f"running{suffix}"] = wins.where(*options)
        return results

    @property
    def costs(self) -> Costs:
        return self.costs_of(_USUAL_ROUNDS * self.combine.routine.cycles_per_repeat)

    @staticmethod
    def tile(task: HostTask) -> k.Scalar:
        record, unit = task.record, task.core.block_length
        outer, room = base.choose_dense_lines(task), base.size_tile(task, 4 * LANES)
        length, lines = record.axisLength, record.lineNum
        cores = base.useful_cores(task, outer * length * k.max(lines, unit))
        widest = k.align_down(room // k.min(length + 1, _LEAST_ROWS), unit)
        share = k.max(k.ceil_div(lines, k.ceil_div(cores, outer)), k.min(lines, _LEAST_COLUMNS))
        record.pitch = base.even_part(share, widest, unit)
        record.tileRows = k.max(room // record.pitch - 1, 1)
        record.groupNum = outer * k.ceil_div(lines, record.pitch)
        return share_lines(task, cores, record.tileRows)

    def run(self) -> None:
        stage = self.core.stage
        first, end = self.core.share(stage.groupNum * stage.partNum)
        if self.core.has_sync_all:
            with k.when(stage.splitsSteps):
                with k.when(first < end):
                    self.Sweep(first, False)
                    self.SaveTotal(first)
                self.wait_for_cores()
                with k.when((first < end) & (first % stage.partNum > 0)):
                    self.CarryTotals(first)
        for job in k.range(first, end, name="job"):
            self.Sweep(job, True)

    def state(self, stem: str, start: k.Number) -> dict[str, k.Tensor]:
        """The words of the state from `start` on, for a routine that calls them `stem`."""
        return {stem + suffix: self.words(f"running{suffix}")[start] for suffix in self.suffixes}

    def copy(self, target: k.Number, source: k.Number, count: k.Number) -> None:
        for words in self.state("", 0).values():
            copy_words(words[target], words[source], count)

    def part_of(self, job: k.Scalar) -> tuple[k.Scalar, k.Scalar]:
        """Where it starts along the axis, and where it ends."""
        stage = self.core.stage
        first = k.let("first", job % stage.partNum * stage.partLength)
        return first, k.let("end", k.min(first + stage.partLength, stage.axisLength))

    def take(self, moves: Moves, at: k.Number, length: k.Number) -> None:
        """Load a tile of the source into the state, from word `at` on."""
        source, inputs = self.work.source, self.layout.transfer(self.work.reads)
        self.load(source, *moves[source])
        loaded = inputs.dequeue()
        tiles = self.state("running", at) | {"source": inputs.all_tiles(loaded)[source]}
        self.compute(self._start, length, **tiles)
        inputs.free(loaded)

    def give(self, moves: Moves, at: k.Number, length: k.Number) -> None:
        """Store the results that the state has from word `at` on."""
        outputs = self.layout.transfer(self.work.writes)
        made = outputs.allocate()
        named = {"values": self.work.values, "indices": self.work.indices}
        results = {name: outputs.all_tiles(made)[each] for name, each in named.items() if each}
        self.compute(self._finish, length, **self.state("running", at), **results)
        outputs.enqueue(made)
        for operand in self.work.writes:
            self.store(operand, *moves[operand])

    @kernel_function
    def Sweep(self, job: k.Scalar, stores: k.Scalar) -> None:
        """Scan one part of a group of lines. Its total is left in row 0."""
        stage, members, pitch = self.core.stage, self.core.members, self.core.stage.pitch
        places, columns = self.lines_of(job // stage.partNum, pitch)
        first, end = self.part_of(job)
        for start in flow.steps(first, end, stage.tileRows, "start"):
            rows = k.let("rows", k.min(stage.tileRows, end - start))
            carried = k.let("carried", k.choose(start > k.choose(stores, 0, first), 1, 0))
            moves = {}
            for operand, place in places.items():
                stride = self.along_axis(operand)
                moves[operand] = place[start * stride], (rows, columns, stride, pitch)
            self.take(moves, carried * pitch, rows * pitch)
            if self.work.indices:
                positions = self.words("runningPosition")[carried * pitch]
                self.tiles.CountUp(positions, rows, pitch, pitch, start, 1, 0)
            self.Accumulate(rows + carried)
            with k.when(stores):
                self.give(moves, members.half + carried * pitch, rows * pitch)
            self.copy(0, members.half + (rows + carried - 1) * pitch, pitch)

    @kernel_function
    def Accumulate(self, rows: k.Scalar) -> None:
        """Combine each row with all before it. The result starts at the member `half`."""
        stage, members = self.core.stage, self.core.members
        members.half, apart = 0, k.var("apart", stage.pitch)
        with k.loop_while(apart < rows * stage.pitch):
            other = k.let("other", stage.tileLength - members.half)
            self.copy(other, members.half, apart)
            tiles = self.state("earlier", members.half)
            tiles |= self.state("later", members.half + apart)
            tiles |= self.state("running", other + apart)
            self.compute(self.combine, rows * stage.pitch - apart, **tiles)
            members.half = other
            apart.set(apart * 2)

    def _totals(self, job: k.Scalar) -> list[tuple[k.Tensor, k.Tensor]]:
        """Each word of the state, with its row of the workspace for this job."""
        slots, pitch = self.core.members.slots.ReinterpretCast(k.int32), self.core.stage.pitch
        numbered = enumerate(self.state("", 0).values())
        return [(words, slots[(job * _MOST_WORDS + at) * pitch]) for at, words in numbered]

    @kernel_function
    def SaveTotal(self, job: k.Scalar) -> None:
        pitch = self.core.stage.pitch
        k.PipeBarrier(k.Pipe.ALL)
        for words, slot in self._totals(job):
            self.tiles.MoveRows(slot, words, 1, self._columns(job), pitch, pitch)

    @kernel_function
    def CarryTotals(self, job: k.Scalar) -> None:
        """Put the total of all earlier parts of these lines in row 0."""
        pitch, earlier = self.core.stage.pitch, k.let("earlier", job % self.core.stage.partNum)
        for words, slot in self._totals(job - earlier):
            rectangle = earlier, self._columns(job), _MOST_WORDS * pitch, pitch
            self.tiles.MoveRows(words, slot, *rectangle)
        k.PipeBarrier(k.Pipe.ALL)
        self.Accumulate(earlier)
        self.copy(0, self.core.members.half + (earlier - 1) * pitch, pitch)

    def _columns(self, job: k.Scalar) -> k.Scalar:
        stage = self.core.stage
        block = job // stage.partNum % k.ceil_div(stage.lineNum, stage.pitch)
        return k.min(stage.pitch, stage.lineNum - block * stage.pitch)
