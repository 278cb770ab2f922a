"""The graph that a formula becomes, and what is known about it before a target is chosen."""
