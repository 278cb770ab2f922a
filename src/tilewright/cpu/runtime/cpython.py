"""What generated code needs to know about CPython and NumPy objects."""

from tilewright.cpu.codegen.builder import LlvmFunction, Value
from tilewright.cpu.codegen.types import I32, I64, VOID, WORD
from tilewright.cpu.runtime.tables import Setting

_HEADER = object.__basicsize__  # the type is its last word


def length(thing: Value) -> Value:
    """Of a list, a tuple or bytes, as the macro Py_SIZE gives it."""
    return (thing + _HEADER)[0]


def list_items(thing: Value) -> Value:
    """Borrowed, as from the macro PyList_GET_ITEM."""
    return (thing + _HEADER)[1]


class Native(LlvmFunction):
    """A function of the runtime."""

    def setting(self, which: Setting) -> Value:
        return self.static("settings", len(Setting))[which]

    def get(self, function: str | Value, *args: Value | int) -> Value:
        """Call a function that returns a pointer or a size."""
        return self.call(function, I64, *args)

    def fails(self, function: str | Value, *args: Value | int) -> Value:
        """Call a function that returns a negative C int on failure."""
        return self.call(function, I32, *args) < 0

    def do(self, function: str, *args: Value | int) -> None:
        self.call(function, VOID, *args)

    def own(self, thing: Value) -> Value:
        self.do("Py_IncRef", thing)
        return thing

    def drop(self, thing: Value) -> None:
        self.do("Py_DecRef", thing)

    def leave_if(self, condition: Value, result: Value | int = 0) -> None:
        with self.when(condition):
            self.finish(result)

    def has_type(self, thing: Value, kind: Setting) -> Value:
        return thing.load(I64, _HEADER - WORD).equals(self.setting(kind))

    def is_float(self, thing: Value) -> Value:
        """A Python float, or one of a subclass such as NumPy's float64."""
        kind = thing.load(I64, _HEADER - WORD)
        return self.call("PyType_IsSubtype", I32, kind, self.setting(Setting.FLOAT_TYPE)).differs(0)

    def new_array(
        self, dtype: Value, rank: Value, shape: Value, strides: Value, data: Value | int, flags: int
    ) -> Value:
        kind, layout = self.setting(Setting.ARRAY_TYPE), (rank.cast(I32), shape, strides)
        flag_word = self.constant(flags, I32)
        return self.get(
            self.setting(Setting.NEW_FROM_DESCR), kind, self.own(dtype), *layout, data, flag_word, 0
        )

    def borrowed_array(
        self, owner: Value, dtype: Value, rank: Value, shape: Value, strides: Value, data: Value
    ) -> Value:
        """An array over `owner`'s memory. Leaves the function with 0 if that fails."""
        array = self.new_array(dtype, rank, shape, strides, data, ArrayFields.WRITEABLE)
        self.leave_if(array.equals(0))
        with self.when(self.fails(self.setting(Setting.SET_BASE_OBJECT), array, self.own(owner))):
            self.drop(array)
            self.finish(0)
        return array


class ArrayFields:
    """NumPy 2's PyArrayObject and PyArray_Descr, whose layout is part of its ABI."""

    ALIGNED, WRITEABLE = 0x100, 0x400

    def __init__(self, array: Value) -> None:
        self._fields = array + _HEADER

    def data(self) -> Value:
        return self._fields[0]

    def rank(self) -> Value:
        return self._fields.load(I32, WORD).cast(I64)

    def shape(self) -> Value:
        return self._fields[2]

    def strides(self) -> Value:
        return self._fields[3]

    def dtype(self) -> Value:
        return self._fields[5]

    def dtype_code(self) -> Value:
        """The dtype's kind, letter, byte order and number, which share one word."""
        return (self.dtype() + _HEADER)[1]

    def flags(self) -> Value:
        return self._fields.load(I32, 6 * WORD).cast(I64)
