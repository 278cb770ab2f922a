"""The runtime's LLVM IR. Its one public function gives the table of `Export`s."""

from tilewright.cpu.codegen.builder import Module
from tilewright.cpu.machine import Machine
from tilewright.cpu.runtime import arguments, dlpack, execute, memory, threads
from tilewright.cpu.runtime.cpython import Native
from tilewright.cpu.runtime.tables import Export, Setting

_FUNCTIONS = {
    Export.DESCRIBE: "describe",
    Export.RUN: "run",
    Export.AS_ARRAYS: "as_arrays",
    Export.AS_TENSORS: "as_tensors",
    Export.MALLOC: "pool_malloc",
    Export.CALLOC: "pool_calloc",
    Export.REALLOC: "pool_realloc",
    Export.FREE: "pool_free",
    Export.RELEASE: "pool_release",
    Export.FORGET_WORKERS: "forget_workers",
}


def write(machine: Machine, name: str) -> str:
    module = Module(name)
    arguments.write(module)
    dlpack.write(module)
    memory.write(module)
    threads.write(module, machine)
    execute.write(module)
    code = Native(module, name, 0)
    exports = code.static("exports", len(Export))
    exports[Export.SETTINGS] = code.static("settings", len(Setting))
    for export, function in _FUNCTIONS.items():
        exports[export] = code.address_of(function)
    code.finish(exports)
    return str(module)
