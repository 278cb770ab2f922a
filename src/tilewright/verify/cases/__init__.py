"""The cases of a check: generated, read from files, and shrunk."""
