"""Reading a call's arguments without the interpreter. `describe` is METH_FASTCALL.

The key is a string of words. Each argument adds its kind and its value, or for an array its dtype,
flags, shape and strides. So two calls with one key differ only in their arrays' memory.
"""

from tilewright.cpu.codegen.builder import Module, Value
from tilewright.cpu.codegen.types import F64, I32, WORD
from tilewright.cpu.runtime.cpython import ArrayFields, Native, length, list_items
from tilewright.cpu.runtime.tables import Setting

_MAX_NESTING = 3  # the arguments, a tuple of `out` lists, one list


def write(module: Module) -> None:
    _write_reserve(Native(module, "reserve", 1))
    _write_encode(Native(module, "encode", 3))
    _write_describe(Native(module, "describe", 3))


def _key(code: Native) -> Value:
    """Address, words used, words allocated. No Python code runs while it is filled."""
    return code.static("key", 3)


def _write_reserve(code: Native) -> None:
    """reserve(words): the address of that many more words of the key, or 0."""
    key = _key(code)
    needed = key[1] + code.args[0]
    with code.when(needed > key[2], likely=False):
        grown = code.get("realloc", key[0], 2 * needed * WORD)
        code.leave_if(grown.equals(0))
        key[0], key[2] = grown, 2 * needed
    start = key[0] + key[1] * WORD
    key[1] = needed
    code.finish(start)


def _write_encode(code: Native) -> None:
    """encode(object, arrays, depth): 1 if the object is now in the key, and else 0.

    A null object stands for a float that is left out.
    """
    thing, arrays, depth = code.args

    def append(kind: Setting, first: Value, more: Value | int = 0) -> Value:
        start = code.get("reserve", more + 2)
        code.leave_if(start.equals(0))
        start[0], start[1] = kind, first
        return start + 2 * WORD

    with code.when(thing.equals(0)):
        append(Setting.NONE, thing)
        code.finish(1)
    with code.when(code.has_type(thing, Setting.ARRAY_TYPE)):
        array = ArrayFields(thing)
        rank = array.rank()
        flags = array.flags() & (array.ALIGNED | array.WRITEABLE)
        words = append(Setting.ARRAY_TYPE, rank | flags, 2 * rank + 1)
        words[0] = array.dtype_code()
        with code.range(0, rank) as axis:
            words[2 * axis + 1], words[2 * axis + 2] = array.shape()[axis], array.strides()[axis]
        code.finish((~code.fails("PyList_Append", arrays, thing)).select(1, 0))
    with code.when(code.has_type(thing, Setting.FLOAT_TYPE)):
        append(Setting.FLOAT_TYPE, code.call("PyFloat_AsDouble", F64, thing).bits())
        code.finish(1)
    with code.when(code.has_type(thing, Setting.INT_TYPE)):
        overflow = code.stack(1)
        append(Setting.INT_TYPE, code.get("PyLong_AsLongLongAndOverflow", thing, overflow))
        code.finish(overflow.load(I32).equals(0).select(1, 0))
    with code.when(code.has_type(thing, Setting.STR_TYPE)):
        size = code.stack(1)
        text = code.get("PyUnicode_AsUTF8AndSize", thing, size)
        code.leave_if(text.equals(0))
        words = append(Setting.STR_TYPE, size[0], size[0] // WORD + 1)
        words[size[0] // WORD] = 0
        code.get("memcpy", words, text, size[0])
        code.finish(1)
    with code.when(
        code.has_type(thing, Setting.BOOL_TYPE) | thing.equals(code.setting(Setting.NONE))
    ):
        append(Setting.NONE, thing)
        code.finish(1)
    for kind, name in (Setting.TUPLE_TYPE, "PyTuple"), (Setting.LIST_TYPE, "PyList"):
        with code.when(code.has_type(thing, kind) & (depth < _MAX_NESTING)):
            count = length(thing)
            append(kind, count)
            with code.range(0, count) as index:
                item = code.get(f"{name}_GetItem", thing, index)
                code.leave_if(code.get("encode", item, arrays, depth + 1).equals(0))
            code.finish(1)
    code.finish(0)


def _write_describe(code: Native) -> None:
    """describe(args, kwargs, arrays): bytes that settle all about a call but its addresses.

    Appends the call's arrays to the list `arrays`. Gives None for other kinds of argument.

    It may be bound to a list of two. The first is a set of names, whose floats are then left out.
    That set may only shrink, so its size, which is the key's first word, says which were. The
    second is the last key, which an equal call gets again: its hash is known already.
    """
    args, kwargs, arrays = (code.args[1][index] for index in range(3))
    key, item = _key(code), code.stack(3)  # the position in the dict, a name, a value
    key[1], item[0] = 0, 0
    bound = code.args[0]
    free = code.either(bound.differs(0), lambda: list_items(bound)[0], lambda: bound)
    first = code.get("reserve", 1)
    with code.when(first.equals(0)):
        code.finish(code.get("PyErr_NoMemory"))
    first[0] = code.either(free.differs(0), lambda: code.get("PySet_Size", free), lambda: free)
    encoded = code.variable(code.get("encode", args, arrays, 0))

    def has_next() -> Value:
        more = code.call("PyDict_Next", I32, kwargs, item, item + WORD, item + 2 * WORD)
        return more.differs(0) & encoded.get().differs(0)

    with code.loop(has_next):
        encoded.set(code.get("encode", item[1], arrays, 1))
        with code.when(encoded.get().differs(0)):
            value = code.variable(item[2])
            with code.when(free.differs(0) & code.is_float(item[2])):
                is_free = code.call("PySet_Contains", I32, free, item[1]) > 0
                value.set(is_free.select(0, item[2]))
            encoded.set(code.get("encode", value.get(), arrays, 1))
    with code.when(encoded.get().equals(0)):
        code.do("PyErr_Clear")
        code.finish(code.own(code.setting(Setting.NONE)))
    size = key[1] * WORD
    with code.when(bound.differs(0)):
        last = list_items(bound)[1]
        with code.when(length(last).equals(size)):
            text = code.get("PyBytes_AsString", last)
            with code.when(code.call("memcmp", I32, text, key[0], size).equals(0)):
                code.finish(code.own(last))
    new = code.get("PyBytes_FromStringAndSize", key[0], size)
    with code.when(bound.differs(0) & new.differs(0)):
        code.fails("PyList_SetItem", bound, 1, code.own(new))
    code.finish(new)
