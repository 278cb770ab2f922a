"""A graph as stages, passes and loops, for every target.

`folding` turns views into windows of memory, and leaves `steps`. `stages` cuts a graph or a step
into kernels, `passes` orders the sweeps of one that reduces, and `loops` lays it over memory.
`calls` does all that for one call on the CPU or a GPU. An AI Core program serves every call, so
it cuts by the shapes of `symbolic` instead.
"""
