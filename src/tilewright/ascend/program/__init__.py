"""The tile program, and the builder that records one while a kernel is traced.

`program` has the statements, `scalars` and `tensors` the expressions. `definition` runs a kernel
class's methods once, on symbolic values, while `flow`, `host` and the instructions append to the
`builder`. `barriers` then orders a generated kernel's pipes.
"""
