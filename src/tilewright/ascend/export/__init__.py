"""From tile programs to an Ascend C project.

An operator has a tile program for each of its `versions`. `declaration` says how it looks in C++:
its tensors and attributes (`options`), and what tells its versions apart. `kernel` and `host` print
each version, and `merge` makes one text of those. `project` fills in the templates of a layout, and
`folder` writes them.
"""
