"""A graph as stages, passes and loops, for every target."""
