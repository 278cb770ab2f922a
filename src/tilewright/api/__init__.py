"""The callable `Operator`, and the `tw.` functions, which join the compiler's parts.

- `operator.py` and `from_torch.py` make operators, and `dispatch.py` sends a call to its target.
- `simulate.py` runs a call on the AI Core, as `core_calls.py` and `core_graphs.py` prepare it.
- `load.py` and `execute.py` do so for C++: an operator, and a whole program.
- `export.py` has the steps of an export, and the `export_` files choose the kernels that it holds.
"""
