"""From tile programs to an Ascend C project.

An operator has a tile program for each of its `versions`. `declaration` says how it looks in C++:
its tensors and attributes (`options`), and what tells its versions apart. `kernel` and `host` print
each version, through `function` and `stage`, and `merge` makes one text of those. `project` fills
in the templates of a layout and adds the shared `headers`, `formatting` breaks the long lines, and
`folder` writes the files. `contribution` has what only the layout ops-nn needs.
"""
