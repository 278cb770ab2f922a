"""Judging a result against a reference."""
