"""PyTorch tensors as arrays and back, through DLPack's C exchange API (major version 1).

The two METH_FASTCALL functions map over lists and tuples, so a long list never enters Python.
"""

from collections.abc import Callable

from tilewright.cpu.codegen.builder import Module, Value
from tilewright.cpu.codegen.types import I8, I16, I32, I64, WORD
from tilewright.cpu.runtime.cpython import ArrayFields, Native
from tilewright.cpu.runtime.tables import DLPACK_DTYPES, Setting
from tilewright.ir.shapes import MAX_RANK

_MAX_NESTING = 2
_CPU = 1
# The words of a DLTensor. The third holds the rank, then the dtype's code, bits and lanes.
_DATA, _DEVICE, _RANK_AND_DTYPE, _SHAPE, _STRIDES, _BYTE_OFFSET = range(6)
_TENSOR_WORDS = 6
# The words of a DLManagedTensorVersioned, which ends in a DLTensor.
_VERSION, _CONTEXT, _DELETER, _FLAGS, _TENSOR = range(5)


def write(module: Module) -> None:
    _write_deleter(Native(module, "drop_array", 1))
    for name, leaf in ("as_arrays", _as_array), ("as_tensors", _as_tensor):
        _write_map(Native(module, f"map_{name}", 3), leaf)

    code = Native(module, "as_arrays", 3)  # (args, whether autograd records): a tuple, or None
    records = code.args[1][1].equals(code.setting(Setting.TRUE)).select(1, 0)
    arrays = code.get("map_as_arrays", code.args[1][0], records, 0)
    code.leave_if(arrays.differs(0), arrays)
    code.do("PyErr_Clear")
    code.finish(code.own(code.setting(Setting.NONE)))

    code = Native(module, "as_tensors", 3)  # (results), which are dense and in native byte order
    code.finish(code.get("map_as_tensors", code.args[1][0], 0, 0))


def _write_map(code: Native, leaf: Callable[[Native, Value, Value], None]) -> None:
    """map(object, option, depth): a new object of the same structure, or 0."""
    thing, option, depth = code.args
    for kind, name in (Setting.TUPLE_TYPE, "PyTuple"), (Setting.LIST_TYPE, "PyList"):
        with code.when(code.has_type(thing, kind) & (depth < _MAX_NESTING)):
            items = code.get("PySequence_Tuple", thing)  # PyTorch may let other threads run
            code.leave_if(items.equals(0))
            count = code.get("PyTuple_Size", items)
            mapped = code.variable(code.get(f"{name}_New", count))
            with code.range(0, count) as index, code.when(mapped.get().differs(0)):
                item = code.get(
                    code.name, code.get("PyTuple_GetItem", items, index), option, depth + 1
                )
                code.fails(f"{name}_SetItem", mapped.get(), index, item)
                with code.when(item.equals(0)):
                    code.drop(mapped.get())
                    mapped.set(0)
            code.drop(items)
            code.finish(mapped.get())
    leaf(code, thing, option)


def _leave_unless_false(code: Native, answer: Value) -> None:
    code.drop(answer)
    code.leave_if(answer.equals(0) | answer.equals(code.setting(Setting.TRUE)))


def _as_array(code: Native, tensor: Value, records: Value) -> None:
    """Gives 0 for anything but a tensor that is plain memory on the CPU."""
    is_plain = code.has_type(tensor, Setting.TENSOR_TYPE) | code.has_type(
        tensor, Setting.PARAMETER_TYPE
    )
    code.leave_if(~is_plain)
    with code.when(records.differs(0)):
        name = code.setting(Setting.REQUIRES_GRAD)
        _leave_unless_false(code, code.get("PyObject_GetAttr", tensor, name))
    view, own = code.stack(_TENSOR_WORDS), code.stack(1)
    own[0] = tensor
    name = code.setting(Setting.IS_NEG)
    _leave_unless_false(code, code.get("PyObject_VectorcallMethod", name, own, 1, 0))
    code.leave_if(code.fails(code.setting(Setting.VIEW_TENSOR), tensor, view))

    packed = view + _RANK_AND_DTYPE * WORD
    rank, kind, bits = (
        packed.load(t, at).cast(I64, signed=False) for t, at in ((I32, 0), (I8, 4), (I8, 5))
    )
    size, slot = bits >> 3, kind * 16 + (bits >> 3)
    on_cpu = view.load(I32, _DEVICE * WORD).equals(_CPU) & view[_DATA].differs(0)
    known = (slot < DLPACK_DTYPES) & (size < 16) & packed.load(I16, 6).equals(1)
    code.leave_if(~(on_cpu & known & (rank <= MAX_RANK)))
    dtype, strides = code.setting(Setting.DTYPES)[slot], code.stack(MAX_RANK)
    code.leave_if(dtype.equals(0))
    with code.range(0, rank) as axis:
        strides[axis] = view[_STRIDES][axis] * size
    data = view[_DATA] + view[_BYTE_OFFSET]
    code.finish(code.borrowed_array(tensor, dtype, rank, view[_SHAPE], strides, data))


def _as_tensor(code: Native, thing: Value, _: Value) -> None:
    array, slot = ArrayFields(thing), code.variable(0)

    def is_other() -> Value:
        dtype = code.setting(Setting.DTYPES)[slot.get()]
        return (slot.get() < DLPACK_DTYPES - 1) & dtype.differs(array.dtype())

    with code.loop(is_other):
        slot.add(1)
    size, rank = slot.get() & 15, array.rank()
    managed = code.get("malloc", (_TENSOR + _TENSOR_WORDS + MAX_RANK) * WORD)
    with code.when(managed.equals(0)):
        code.finish(code.get("PyErr_NoMemory"))
    view = managed + _TENSOR * WORD
    strides = view + _TENSOR_WORDS * WORD
    with code.range(0, rank) as axis:
        strides[axis] = array.strides()[axis] // size
    managed[_VERSION], managed[_CONTEXT], managed[_FLAGS] = 1, code.own(thing), 0
    managed[_DELETER] = code.address_of("drop_array")
    view[_DATA], view[_DEVICE], view[_BYTE_OFFSET] = array.data(), _CPU, 0
    kind, bits, lanes = slot.get() >> 4, size * 8, 1
    view[_RANK_AND_DTYPE] = rank | kind << 32 | bits << 40 | lanes << 48
    view[_SHAPE], view[_STRIDES] = array.shape(), strides
    tensor = code.stack(1)
    code.leave_if(code.fails(code.setting(Setting.MAKE_TENSOR), managed, tensor))
    code.finish(tensor[0])


def _write_deleter(code: Native) -> None:
    """PyTorch calls this from any thread, and maybe after the interpreter has ended."""
    (managed,) = code.args
    with code.when(code.call("Py_IsInitialized", I32).differs(0)):
        state = code.call("PyGILState_Ensure", I32)
        code.drop(managed[_CONTEXT])
        code.do("PyGILState_Release", state)
    code.do("free", managed)
    code.finish()
