"""Loads the runtime, once, and offers it as Python functions.

The runtime finds Python's types and NumPy's functions in a table of settings, which is filled here.
Its entry points become built-in functions, as ctypes would take longer than a small call does.
"""

import ctypes
import os
import sys
import sysconfig
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from tilewright.cpu import jit, machine
from tilewright.cpu.runtime.tables import DLPACK_DTYPES, Export, Setting
from tilewright.errors import Error
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array

_METH_FASTCALL = 0x80
_POOL_MIB = 512
# Places in NumPy's C API table, which never move.
_NUMPY_API = {Setting.NEW_FROM_DESCR: 94, Setting.SET_BASE_OBJECT: 282, Setting.SET_HANDLER: 304}
_OBJECTS = {
    Setting.ARRAY_TYPE: np.ndarray,
    Setting.LIST_TYPE: list,
    Setting.TUPLE_TYPE: tuple,
    Setting.FLOAT_TYPE: float,
    Setting.INT_TYPE: int,
    Setting.STR_TYPE: str,
    Setting.BOOL_TYPE: bool,
    Setting.NONE: None,
    Setting.TRUE: True,
}
_OPENMP = {
    Setting.OPENMP_THREADS: "omp_get_max_threads",
    Setting.OPENMP_THREAD_NUMBER: "omp_get_thread_num",
    Setting.OPENMP_PARALLEL: "GOMP_parallel",  # last, as it is the switch; LLVM's OpenMP has it too
}
Describe = Callable[[tuple[Any, ...], dict[str, Any], list[Array]], bytes | None]
Run = Callable[[Array, list[Array], dict[str, Any]], list[Array] | None]
_Word, _Object = ctypes.c_int64, ctypes.py_object


class _MethodDef(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", _Word), ("flags", ctypes.c_int), ("doc", _Word))


class _Handler(ctypes.Structure):
    """NumPy's PyDataMem_Handler: its allocator is a context, malloc, calloc, realloc and free."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("allocator", _Word * 5),
    )


def _python_api(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def _permanent(thing: Any) -> int:
    jit.keep_forever(thing)
    return ctypes.addressof(thing)


def _generate(name: str) -> str:
    from tilewright.cpu.runtime import source

    return source.write(machine.host(), name)


class Runtime:
    def __init__(self) -> None:
        if os.name != "posix" or sysconfig.get_config_var("Py_GIL_DISABLED"):
            raise Error("the CPU target needs Linux or macOS (on Windows use WSL), and the GIL")
        threads = machine.thread_count()
        pool_mib = machine.integer_setting("TILEWRIGHT_POOL_MIB", _POOL_MIB, 0, 1 << 30)
        entry = jit.load("runtime", _generate, machine.host())
        exports = (_Word * len(Export)).from_address(ctypes.PYFUNCTYPE(_Word)(entry)())
        self._settings = settings = (_Word * len(Setting)).from_address(exports[Export.SETTINGS])
        settings[Setting.THREADS], settings[Setting.POOL_LIMIT] = threads, pool_mib << 20
        settings[Setting.MAIN_THREAD] = threading.main_thread().ident or 0
        for setting, thing in _OBJECTS.items():
            settings[setting] = id(thing)
        capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
        numpy_api = _python_api("PyCapsule_GetPointer", _Word, _Object, _Word)(capsule, 0)
        for setting, index in _NUMPY_API.items():
            settings[setting] = _Word.from_address(numpy_api + 8 * index).value

        allocator = (
            exports[e] for e in (Export.MALLOC, Export.CALLOC, Export.REALLOC, Export.FREE)
        )
        handler = _permanent(_Handler(b"tilewright", 1, (0, *allocator)))
        label = _permanent(ctypes.create_string_buffer(b"mem_handler"))
        pool = _python_api("PyCapsule_New", _Object, _Word, _Word, _Word)(handler, label, 0)
        jit.keep_forever(pool)
        settings[Setting.POOL_HANDLER] = id(pool)

        @cache
        def defined(export: Export) -> int:
            definition = _MethodDef(export.name.lower().encode(), exports[export], _METH_FASTCALL)
            return _permanent(definition)

        def builtin(export: Export, bound_to: object = None) -> Any:
            new = _python_api("PyCFunction_NewEx", _Object, _Word, _Word, _Word)
            return new(defined(export), 0 if bound_to is None else id(bound_to), 0)

        # These trust their arguments; see runtime.arguments and runtime.execute.
        self.describe: Describe = builtin(Export.DESCRIBE)
        self.describe_without: Callable[[set[str]], Describe]
        self.describe_without = lambda names: builtin(Export.DESCRIBE, bound_to=[names, b""])
        self.run: Run = builtin(Export.RUN)
        self.run_in_openmp: Run = builtin(Export.RUN, bound_to=True)
        self.as_arrays: Callable[[tuple[Any, ...], bool], tuple[Any, ...] | None]
        self.as_arrays = builtin(Export.AS_ARRAYS)
        self.as_tensors: Callable[[Any], Any] = builtin(Export.AS_TENSORS)
        self.release: Callable[[], int] = ctypes.PYFUNCTYPE(_Word)(exports[Export.RELEASE])
        self._forget_workers = ctypes.PYFUNCTYPE(_Word)(exports[Export.FORGET_WORKERS])
        os.register_at_fork(after_in_child=self._after_fork)

    @property
    def threads(self) -> int:
        return int(self._settings[Setting.THREADS])

    def find_dlpack(self, tensor_type: Any, parameter_type: Any) -> bool:
        """Prepare `as_arrays` and `as_tensors`. False if this PyTorch lacks the C exchange API."""
        capsule = getattr(tensor_type, "__dlpack_c_exchange_api__", None)
        if type(capsule).__name__ != "PyCapsule":
            return False
        get_pointer = _python_api("PyCapsule_GetPointer", _Word, _Object, ctypes.c_char_p)
        api = (_Word * 6).from_address(get_pointer(capsule, b"dlpack_exchange_api"))
        version, _, _, _, make_tensor, view_tensor = api
        if version & 0xFFFFFFFF != 1 or not view_tensor:
            return False
        table = (_Word * DLPACK_DTYPES)()
        for dtype in dtypes.FLOATS + dtypes.INTEGERS:
            code = 4 if dtype == dtypes.bfloat16 else {"i": 0, "u": 1, "f": 2, "b": 6}[dtype.kind]
            table[16 * code + dtype.itemsize] = id(dtype)
        for setting, thing in {
            Setting.TENSOR_TYPE: tensor_type,
            Setting.PARAMETER_TYPE: parameter_type,
            Setting.REQUIRES_GRAD: sys.intern("requires_grad"),
            Setting.IS_NEG: sys.intern("is_neg"),
        }.items():
            jit.keep_forever(thing)
            self._settings[setting] = id(thing)
        self._settings[Setting.DTYPES] = _permanent(table)
        self._settings[Setting.VIEW_TENSOR] = view_tensor
        self._settings[Setting.MAKE_TENSOR] = make_tensor
        return True

    def find_openmp(self, library: str) -> None:
        """Let `run_in_openmp` use the threads of this loaded library, if it has any."""
        with suppress(OSError, AttributeError):
            for setting, name in _OPENMP.items():
                function = getattr(ctypes.CDLL(library), name)
                self._settings[setting] = ctypes.cast(function, ctypes.c_void_p).value or 0

    def _after_fork(self) -> None:
        self._settings[Setting.OPENMP_PARALLEL] = 0  # GNU OpenMP would hang in a child
        self._forget_workers()
        self._settings[Setting.MAIN_THREAD] = threading.get_ident()
        self._settings[Setting.THREADS] = machine.thread_count()


_load = cache(Runtime)


@cache
def runtime() -> Runtime:
    with jit.lock:  # `cache` alone lets racing first calls each load one
        return _load()
