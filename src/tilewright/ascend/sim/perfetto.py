"""A timeline in the Trace Event format, which ui.perfetto.dev opens."""

from collections.abc import Iterable
from typing import Any

from tilewright.ascend.isa.operands import PIPES
from tilewright.ascend.sim.tracks import Span


def trace_events(spans: Iterable[Span]) -> dict[str, Any]:
    """A process for each core, and in it a thread for each pipe."""
    slices, tracks = [], {}
    for core, pipe, name, site, start, end in spans:
        track = tracks[core, pipe] = {"pid": core + 1, "tid": len(PIPES) * core + pipe + 1}
        # Both ends are rounded alike, or a slice would seem to nest in its neighbour.
        begin, stop = round(start, 3), round(end, 3)
        timing = {"ts": begin, "dur": round(stop - begin, 3)}
        slices.append({"ph": "X", "name": name, **track, **timing, "args": {"source": str(site)}})
    labels = [
        {"ph": "M", "name": kind, **track, "args": {"name": label}}
        for (core, pipe), track in sorted(tracks.items())
        for kind, label in (("process_name", f"core {core}"), ("thread_name", pipe.name))
    ]
    return {"displayTimeUnit": "ns", "traceEvents": labels + slices}
