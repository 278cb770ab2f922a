"""What users keep in files, and name on a command line.

- Tensors: `read.py` and `write.py`. `destinations.py` says what an output may not replace.
- Names such as `file.py:name`: `operators.py`, `kernels.py`, `projects.py` and `references.py`.
- Case files, in `cases/`, and the prototypes that an export takes, in `prototypes.py`.
"""
