"""From tile programs to an Ascend C project.

`signature` gathers what callers see. `kernel` and `host` print each dtype's program, and `merge`
makes one text of those. `project` fills in the templates of a layout, and `folder` writes them.
"""
