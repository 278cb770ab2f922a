"""The graph that a formula becomes, and what is known about it before a target is chosen.

Read `ops` (the op table) and `nodes` first. A traced `graph` has no dtypes or shapes. For a call,
`typing` gives each node a dtype, `shapes` a shape, and `decompose` leaves only primitives.
`gradient` makes a graph from a graph, and `evaluate` defines what any of them means. The modules
named `movement*`, `placing`, `sizes` and `sizing` serve views, indexing, scans and sorts.
"""
