"""What makes the `ops-nn` layout a whole contribution: its tests, its example and its documents.

`samples` finds calls that the operator takes, with their right results. `design` gathers figures
from the tile programs, and `latex` writes the formula. `descriptions` has the author's words, and
`constraints` those of the refusals. `facts` hands all that to the templates.
"""
