"""Running a plan: allocate the results, check for overlap, and do each job.

Results that the caller gave are checked first: the arrays' byte ranges are sorted, and swept for a
written one that meets another. If one does nothing is run, and Python goes through new memory.
"""

import math

from tilewright.cpu.codegen.builder import Module, Value
from tilewright.cpu.codegen.types import F64, WORD
from tilewright.cpu.runtime import tables, threads
from tilewright.cpu.runtime.cpython import ArrayFields, Native, length, list_items
from tilewright.cpu.runtime.tables import ALIGNMENT, PlanField, Setting
from tilewright.ir.shapes import MAX_RANK


def write(module: Module) -> None:
    _write_results(Native(module, "new_results", 1))
    _write_order(Native(module, "span_order", 2))
    _write_overlaps(Native(module, "overlaps", 3))
    _write_numbers(Native(module, "fill_numbers", 3))
    _write_run(Native(module, "run", 3))


def _row(table: Value, field: PlanField, words: int, index: Value) -> Value:
    return table[field] + index * (words * WORD)


def _write_results(code: Native) -> None:
    """new_results(table): a list of new arrays, or 0 with an exception set."""
    (table,) = code.args
    count, set_handler = table[PlanField.RESULTS + 1], code.setting(Setting.SET_HANDLER)
    results = code.variable(code.get("PyList_New", count))
    code.leave_if(results.get().equals(0))
    previous = code.variable(0)
    with code.when(table[PlanField.POOLED].differs(0)):
        previous.set(code.get(set_handler, code.setting(Setting.POOL_HANDLER)))
    with code.range(0, count) as index, code.when(results.get().differs(0)):
        row = _row(table, PlanField.RESULTS, tables.RESULT_WORDS, index)
        array = code.new_array(row[0], row[1], row + 2 * WORD, row + (2 + MAX_RANK) * WORD, 0, 0)
        code.fails("PyList_SetItem", results.get(), index, array)
        with code.when(array.equals(0)):
            code.drop(results.get())
            results.set(0)
    with code.when(previous.get().differs(0)):
        code.drop(code.get(set_handler, previous.get()))
        code.drop(previous.get())
    code.finish(results.get())


def _write_order(code: Native) -> None:
    """For qsort: by first byte, then by alias class."""
    a, b = code.args
    code.finish(a[0].equals(b[0]).select(a[2] < b[2], a[0] < b[0]).select(-1, 1))


def _write_overlaps(code: Native) -> None:
    """overlaps(table, addresses, room): 1 if a written array may meet any other, unsafely."""
    table, addresses, room = code.args
    size = tables.SPAN_WORDS * WORD
    end = code.variable(room)
    with code.range(0, table[PlanField.SPANS + 1]) as index:
        row, span = _row(table, PlanField.SPANS, tables.SPAN_WORDS, index), end.get()
        with code.when(row[1] > row[0]):
            span[0], span[1] = addresses[index] + row[0], addresses[index] + row[1]
            span[2], span[3] = row[2], row[3]
            end.add(size)
    code.do("qsort", room, (end.get() - room) // size, size, code.address_of("span_order"))

    reach, written_reach, at = code.variable(0), code.variable(0), code.variable(room)
    with code.loop(lambda: at.get() < end.get()):
        span, writers = at.get(), code.variable(0)  # spans of one start and class count as one

        def is_twin() -> Value:
            here = at.get().at_most(end.get() - size)
            return (at.get() < end.get()) & here[0].equals(span[0]) & here[2].equals(span[2])

        with code.loop(is_twin):
            writers.add(at.get()[3])
            at.add(size)
        written = writers.get() > 0
        code.leave_if(
            (writers.get() > 1) | (span[0] < written.select(reach.get(), written_reach.get())), 1
        )
        reach.set(reach.get().at_least(span[1]))
        written_reach.set(written.select(span[1], written_reach.get()))
    code.finish(0)


def _write_numbers(code: Native) -> None:
    """fill_numbers(table, attributes, room): the plan's numbers, with this call's floats."""
    table, attributes, room = code.args
    size = tables.NUMBER_WORDS * WORD
    code.get("memcpy", room, table[PlanField.NUMBERS], table[PlanField.NUMBERS + 1] * size)
    with code.range(0, table[PlanField.FREE_NUMBERS + 1]) as index:
        row = _row(table, PlanField.FREE_NUMBERS, tables.FREE_NUMBER_WORDS, index)
        given = code.get("PyDict_GetItem", attributes, row[0])
        with code.when(given.differs(0)), code.when(code.is_float(given)):
            number = code.call("PyFloat_AsDouble", F64, given)
            room.store(number.is_nan().select(math.nan, number), row[1] * size)  # with no payload
    code.finish()


def _write_run(code: Native) -> None:
    """run(table, arrays, attributes): the list of new results, or None if `out` overlaps.

    METH_FASTCALL. Bound to any object, it uses OpenMP's threads.
    """
    table, arrays = ArrayFields(code.args[1][0]).data(), code.args[1][1]
    given, fresh = length(arrays), table[PlanField.RESULTS + 1]
    results = code.get("new_results", table)
    code.leave_if(results.equals(0))

    call = code.stack(threads.CALL_WORDS)
    call[threads.IN_OPENMP] = code.args[0]
    call[threads.THREADS] = table[PlanField.THREADS].at_most(code.setting(Setting.THREADS))
    # One block holds the addresses, operands, spans and numbers, the workspace and the scratch.
    before_spans = given + fresh + 2 + table[PlanField.OPERANDS + 1]
    before_numbers = before_spans + table[PlanField.SPANS + 1] * tables.SPAN_WORDS
    words = before_numbers + table[PlanField.NUMBERS + 1] * tables.NUMBER_WORDS
    memory = (
        table[PlanField.WORKSPACE_BYTES] + call[threads.THREADS] * table[PlanField.SCRATCH_BYTES]
    )
    addresses = code.get("pool_malloc", 0, words * WORD + ALIGNMENT + memory)
    with code.when(addresses.equals(0)):
        code.drop(results)
        code.finish(code.get("PyErr_NoMemory"))
    operands = addresses + (given + fresh + 2) * WORD
    workspace = (addresses + words * WORD + ALIGNMENT) & -ALIGNMENT
    for source, first, count in (arrays, code.word(0), given), (results, given, fresh):
        with code.range(0, count) as index:
            addresses[first + index] = ArrayFields(list_items(source)[index]).data()
    addresses[given + fresh], addresses[given + fresh + 1] = workspace, 0
    workspace[0] = 0  # a kernel sets this word when it meets an index that is out of range
    with code.range(0, table[PlanField.OPERANDS + 1]) as index:
        row = _row(table, PlanField.OPERANDS, tables.OPERAND_WORDS, index)
        operands[index] = addresses[row[0]] + row[1]

    with code.when(table[PlanField.SPANS + 1] > 0):
        overlaps = code.get("overlaps", table, addresses, addresses + before_spans * WORD)
        with code.when(overlaps > 0):
            code.get("pool_free", 0, addresses, 0)
            code.drop(results)
            code.finish(code.own(code.setting(Setting.NONE)))

    call[threads.NUMBERS] = addresses + before_numbers * WORD
    code.get("fill_numbers", table, code.args[1][2], call[threads.NUMBERS])
    call[threads.OPERANDS] = operands
    call[threads.SCRATCH] = workspace + table[PlanField.WORKSPACE_BYTES]
    call[threads.SCRATCH_BYTES] = table[PlanField.SCRATCH_BYTES]
    thread_state = code.variable(0)
    with code.when(table[PlanField.RELEASES_GIL] > 0):
        thread_state.set(code.get("PyEval_SaveThread"))
    call[threads.THREAD_STATE] = call[threads.LAST_LOOK] = call[threads.STOPPED] = code.word(0)
    with code.when(table[PlanField.IS_LONG] > 0):
        on_main = code.get("PyThread_get_thread_ident").equals(code.setting(Setting.MAIN_THREAD))
        call[threads.THREAD_STATE] = on_main.select(thread_state.get(), 0)
    with code.range(0, table[PlanField.JOBS + 1]) as index:
        call[threads.JOB] = _row(table, PlanField.JOBS, tables.JOB_WORDS, index)
        code.get("do_job", call)
    with code.when(thread_state.get().differs(0)):
        code.do("PyEval_RestoreThread", thread_state.get())
    has_fault = workspace[0].differs(0)
    code.get("pool_free", 0, addresses, 0)
    with code.when(call[threads.STOPPED].differs(0)):  # the handler's exception is set
        code.drop(results)
        code.finish(0)
    with code.when(has_fault):
        code.drop(results)
        code.finish(code.get("PyObject_CallOneArg", table[PlanField.ON_FAULT], arrays))
    code.finish(results)
