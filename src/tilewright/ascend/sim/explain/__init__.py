"""Where one value of an output came from.

The kernel is run again with `recording`, which keeps every access with its data. `chain` then walks
back from the element, and asks `probing` or `scalars` what each instruction has made it of.
"""
