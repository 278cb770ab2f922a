"""Whole C++ programs, which have their own `main`: building them, and serving their host calls."""
