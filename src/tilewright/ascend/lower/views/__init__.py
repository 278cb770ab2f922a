"""Tile programs for formulas with views, indexing, scans and sorts.

Such a formula is traced for given ranks, and its sizes are polynomials in those of its inputs. A
program holds a *case* for each trace (`cases`). A case has one or two *plans*, which `hopes` and
`plans` make by folding the views into windows, and a plan is a list of *tasks*: some code, run
over some windows. Host code (`host`) picks the plan, and describes its windows in a `table`.
`tile_search` then chooses the tiles of maps and reductions, `walk` moves them, and `kernel` runs
the tasks in one launch. Scans, sorts and scatters have tasks of their own, in `lines`.
"""
