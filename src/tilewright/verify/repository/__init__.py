"""Checking a repository: every operator's own examples and kernel tests, under the sanitizer."""
