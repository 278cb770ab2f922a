"""The simulated AI Core: the machine, its sanitizer and its timeline."""
