"""Running sums and extremes of a few long lines, each of which is dense in memory.

Too few lines lie side by side to fill a row of `scan`'s tiles, so here a tile is a run of one line.
Its elements 1, 2, 4... apart are combined in turn, after the total so far has been combined into
the first of them. Cores share a line as they do in `scan`, and its total is kept in the same place:
the first word of each state buffer. The run starts one repeat further on.
"""

from __future__ import annotations

from tilewright import kernel as k
from tilewright.ascend.lower.buffers import Buffer
from tilewright.ascend.lower.constants import FLOATS_PER_BLOCK, LANES, WORD_BYTES
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.views.code import HostTask
from tilewright.ascend.lower.views.lines import base
from tilewright.ascend.lower.views.lines.scan import ScanCode, share_lines
from tilewright.ascend.lower.views.lines.tiles import gather_words
from tilewright.ascend.program import flow
from tilewright.ascend.program.definition import kernel_function

_USUAL_ROUNDS = 12  # for a run of 4096 elements
_GATHER_CYCLES = 40  # for each repeat of a word, in the three rounds that gather


class LongScanCode(ScanCode):
    def buffers(self) -> list[Buffer]:
        moved = [Buffer(f"earlier{suffix}", 32) for suffix in self.suffixes]
        return [*super().buffers(), *moved, Buffer("offsets", 32)]

    @property
    def costs(self) -> Costs:
        rounds = _USUAL_ROUNDS * self.combine.routine.cycles_per_repeat
        return self.costs_of(rounds + _GATHER_CYCLES * len(self.suffixes))

    @staticmethod
    def tile(task: HostTask) -> k.Scalar:
        record = task.record
        record.groupNum = base.choose_extents(task, lambda _: False)
        room = base.size_tile(task, 2 * LANES)
        record.pitch, record.tileColumns = FLOATS_PER_BLOCK, room - LANES
        cores = base.useful_cores(task, record.groupNum * record.axisLength)
        return share_lines(task, cores, room // record.pitch)

    @kernel_function
    def Sweep(self, job: k.Scalar, stores: k.Scalar) -> None:
        """Scan one part of a line. Its total is left in word 0."""
        stage, members = self.core.stage, self.core.members
        places, _ = self.lines_of(job // stage.partNum, stage.pitch)
        first, end = self.part_of(job)
        offsets, longest = self.words("offsets"), k.let("longest", k.min(stage.tileColumns, end))
        self.tiles.CountUp(offsets, 1, longest, longest, 0, 0, WORD_BYTES)
        for start in flow.steps(first, end, stage.tileColumns, "start"):
            count = k.let("count", k.min(stage.tileColumns, end - start))
            run = {each: (place[start], (1, count, count, count)) for each, place in places.items()}
            self.take(run, LANES, count)
            if self.work.indices:
                k.CreateVecIndex(self.words("runningPosition")[LANES], start, count)
            with k.when(start > k.choose(stores, 0, first)):
                self._combine_into(stage.tileLength, self.state("earlier", 0), LANES, 1)
                self.copy(LANES, stage.tileLength, 1)
            self.AccumulateRun(count)
            with k.when(stores):
                self.give(run, members.half + LANES, count)
            for words in self.state("", 0).values():
                last = members.half + LANES + count - 1
                gather_words(words, words, offsets, 1, last * WORD_BYTES)

    @kernel_function
    def AccumulateRun(self, count: k.Scalar) -> None:
        """Combine each element with all before it. The result is in the member `half`."""
        stage, members = self.core.stage, self.core.members
        members.half, apart = 0, k.var("apart", 1)
        with k.loop_while(apart < count):
            source = k.let("source", members.half + LANES)
            members.half = stage.tileLength - members.half
            target = k.let("target", members.half + LANES)
            with k.when(apart < FLOATS_PER_BLOCK):
                k.comment("An operand must start on a block, so shorter moves are gathered.")
                moved = {f"earlier{each}": self.words(f"earlier{each}") for each in self.suffixes}
                for name, words in self.state("earlier", 0).items():
                    start = (source - apart) * WORD_BYTES
                    gather_words(moved[name], words, self.words("offsets"), count, start)
                self._combine_into(target, moved, source, count)
            with k.otherwise():
                earlier = self.state("earlier", source)
                self._combine_into(target + apart, earlier, source + apart, count - apart)
            k.comment("The first elements have nothing so far before them.")
            self.copy(target, source, apart)
            apart.set(apart * 2)

    def _combine_into(
        self, target: k.Number, earlier: dict[str, k.Tensor], later: k.Number, count: k.Number
    ) -> None:
        tiles = earlier | self.state("later", later) | self.state("running", target)
        self.compute(self.combine, count, **tiles)
