"""The tile program, and the builder that records one while a kernel is traced."""
