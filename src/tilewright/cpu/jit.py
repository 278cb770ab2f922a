"""From LLVM IR to code in this process, by way of the disk cache.

LLVM makes an object file of each module, and one engine loads them all. Code is never unloaded,
since worker threads and NumPy's arrays may hold its addresses.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding

from tilewright.cpu import cache as disk
from tilewright.cpu.machine import Machine, host

lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # never fork in the middle of another thread's compilation
    os.register_at_fork(
        before=lock.acquire,
        after_in_parent=lock.release,
        after_in_child=lock._at_fork_reinit,  # type: ignore[attr-defined]
    )


def _new_target(machine: Machine) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    return binding.Target.from_triple(machine.triple).create_target_machine(
        machine.cpu, machine.features, opt=2, jit=True
    )


_target = cache(_new_target)


def _optimise(source: str, machine: Machine) -> Any:
    """The IR is vector code already, so a few clean-up passes do what -O2 would."""
    module = binding.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(_target(machine).target_data)
    module.verify()
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.add_new_gvn_pass()
    passes.add_aggressive_dce_pass()
    tuning = binding.create_pipeline_tuning_options()
    passes.run(module, binding.create_pass_builder(_target(machine), tuning))
    return module


def assembly(source: str, machine: Machine) -> str:
    with lock:
        return str(_target(machine).emit_assembly(_optimise(source, machine)))


def keep_forever(thing: object) -> None:
    """Workers and arrays use generated code even while the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


@cache
def _engine() -> Any:
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _new_target(host()))
    keep_forever(engine)
    return engine


_loaded: dict[str, int] = {}


def load(description: str, generate: Callable[[str], str], machine: Machine) -> int:
    """The address of a function. `generate(its name)` gives the IR unless it is cached."""
    key = disk.key_for(description, machine)
    with lock:
        if key not in _loaded:
            name = f"tilewright_{key[:24]}"
            code = disk.read(key)
            if os.environ.get("TILEWRIGHT_PRINT_CODE"):
                print(f"{description}\n{assembly(generate(name), machine)}", file=sys.stderr)
            if code is None:
                code = _target(machine).emit_object(_optimise(generate(name), machine))
                disk.write(key, code)
            keep_forever(code)  # LLVM keeps pointing into it
            _engine().add_object_file(binding.ObjectFileRef.from_data(code))
            _engine().finalize_object()
            _loaded[key] = _engine().get_function_address(name)
        return _loaded[key]
