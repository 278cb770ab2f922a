"""Scans, sorts and scatters: the steps that work on whole lines along one axis.

Each is planned as tasks (in `scan_tasks`, `sort_keys` and `scatter_tasks`), one of which has code
of its own (`scan`, `long_scan`, `sort`, `scatter`, `short_scatter`, `row_sums`).

That code wants its operands in one orientation, so `passes` puts maps around it that transpose the
others. It moves 32-bit words and knows no dtype: all arithmetic on elements is in routines, as that
of a map is (`words`).
"""
