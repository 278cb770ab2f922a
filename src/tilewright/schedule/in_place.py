"""Results that are the same memory as an input: keep them from overwriting what is still needed."""

from collections.abc import Collection, Mapping, Sequence

from tilewright.ir.nodes import Op, intern
from tilewright.schedule.rules import A, S
from tilewright.schedule.stages import Kind, Stage, Write
from tilewright.schedule.temporaries import last_reads


def delay_overwrites(
    stages: Sequence[Stage[S, A]], overwrites: Mapping[int, Collection[int]]
) -> list[Stage[S, A]]:
    """`overwrites` has, for each result in place, the inputs whose memory it takes.

    A stage may write such a result directly if no later stage reads those inputs. If it reads them
    itself, it must write element by element. Otherwise the result goes to a temporary, which a
    further stage copies at the end.
    """
    if not overwrites:
        return list(stages)
    last_read = last_reads([stage.roots for stage in stages])
    unused = 1 + max(tensor for stage in stages for tensor in stage.roots)
    changed, copies = [], []
    for at, stage in enumerate(stages):
        writes = []
        for write in stage.writes:
            inputs = overwrites.get(write.tensor, ())
            needed_until = max((last_read.get(tensor, -1) for tensor in inputs), default=-1)
            if needed_until > at or (needed_until == at and write.per_group):
                held = intern(Op.INPUT, value=unused, dtype=write.root.dtype)
                copy = Write(held, write.tensor, write.shape, False)
                copies.append(Stage[S, A](Kind.MAP, write.shape, None, (copy,)))
                write, unused = write._replace(tensor=unused), unused + 1
            writes.append(write)
        changed.append(stage._replace(writes=tuple(writes)))
    return changed + copies
