"""What the scatters that hold their target in UB share: its words, and the routines on them.

Updates become the words `others` and the int32 `wanted`; the target becomes the words `held`. The
routine `merge` makes `merged`: `held`, updated with `others` where `wanted` equals `found`.
"""

from __future__ import annotations

from tilewright import kernel as k
from tilewright.ascend.lower.buffers import Buffer
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.views.lines import base
from tilewright.ascend.lower.views.lines.scatter_tasks import ScatterWork
from tilewright.ascend.lower.views.lines.words import Words, combined, converted, tile
from tilewright.ascend.lower.work import Operand

TARGET = 2  # its slot


class Updating(base.LineCode):
    work: ScatterWork

    def __init__(self, core: Core, work: ScatterWork, label: str) -> None:
        super().__init__(core, work, label)
        source, positions, target = work.reads
        words = self._words = Words.holding(target.dtype)
        indices = converted(tile("source", positions.dtype), k.int32)
        self._intake = {
            source: self.formula(words.written("others", tile("source", source.dtype))),
            positions: self.formula({"wanted": indices}),
            target: self.formula(words.written("held", tile("source", target.dtype))),
        }
        self._finish = self.formula({"result": converted(words.read("held"), target.dtype)})
        own, matches = words.read("held"), tile("wanted", k.float32) == tile("found", k.float32)
        both = combined(work.combine, own, words.read("others"))
        self.merge = self.formula(words.written("merged", matches.where(both, own)))

    def buffers(self, *stems: str) -> list[Buffer]:
        """Those of `merge`, and words of these names."""
        stems = "held", "others", "merged", *stems
        words = (name for stem in stems for name in self._words.names(stem))
        return [Buffer(name, 32) for name in ("wanted", "found", *words)]

    def named(self, name: str, stem: str, start: k.Number = 0) -> dict[str, k.Tensor]:
        """The words `stem`, from `start` on, for a routine that calls them `name`."""
        pairs = zip(self._words.names(name), self._words.names(stem), strict=True)
        return {own: self.words(buffer)[start] for own, buffer in pairs}

    def pairs(self, first: str, second: str) -> list[tuple[k.Tensor, k.Tensor]]:
        return [(self.words(name), words) for name, words in self.named(first, second).items()]

    def take(self, operand: Operand, place: k.Tensor, rectangle: base.Rectangle) -> None:
        """Load a tile of the operand into its words."""
        inputs, (rows, *_, pitch) = self.layout.transfer([operand]), rectangle
        self.load(operand, place, rectangle)
        loaded = inputs.dequeue()
        self.compute(self._intake[operand], rows * pitch, source=inputs.all_tiles(loaded)[operand])
        inputs.free(loaded)

    def give(self, place: k.Tensor, rectangle: base.Rectangle) -> None:
        """Store the words `held`."""
        (result,), (rows, *_, pitch) = self.work.writes, rectangle
        outputs = self.layout.transfer([result])
        made = outputs.allocate()
        self.compute(self._finish, rows * pitch, result=outputs.all_tiles(made)[result])
        outputs.enqueue(made)
        self.store(result, place, rectangle)
