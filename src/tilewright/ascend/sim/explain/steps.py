"""An explanation, as its reader gets it."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    """One value on the way to a result."""

    number: int  # from 1
    file: str
    line: int
    instruction: str  # "input" or "unwritten" where a chain starts; the line then reads it
    core: int | None
    place: str  # the buffer or tensor, and the element in it
    value: float | None  # None if it is made of unwritten data
    sources: tuple[int, ...]  # the numbers of the steps that it is made of
    note: str
    turns: str  # "NaN", "infinite" or "unwritten", if its value is so and its sources' are not

    def __str__(self) -> str:
        value = f"{self.value:.9g}" if isinstance(self.value, float) else self.value
        result = f"{self.place} is unwritten" if value is None else f"{self.place} = {value}"
        sources = f", from {', '.join(f'#{n}' for n in self.sources)}" * bool(self.sources)
        return (
            f"#{self.number} {os.path.basename(self.file)}:{self.line} {self.instruction}: "
            f"{result}{sources}{f' ({self.note})' * bool(self.note)}"
            f"{f'  <-- first {self.turns} here' * bool(self.turns)}"
        )


class Explanation(tuple[Step, ...]):
    """Steps, each after its sources. The last one has stored the element."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def shortened(self, most: int) -> list[str]:
        """About so many lines: both ends, and the steps where a value turns bad."""
        turning = {n for step in self if step.turns for n in (step.number, *step.sources)}
        lines: list[str] = []
        for step in self:
            is_at_an_end = not most // 2 < step.number <= len(self) - most // 2
            text = str(step) if is_at_an_end or step.number in turning else "..."
            lines += [text] * (lines[-1:] != [text])
        return lines
