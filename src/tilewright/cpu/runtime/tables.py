"""The words that Python and the native runtime share."""

from enum import IntEnum, auto

from tilewright.ir.shapes import MAX_RANK

ALIGNMENT = 128  # two cache lines, which processors fetch in pairs


class PlanField(IntEnum):
    """A plan's table. The first six are each an address, followed by a count of rows."""

    RESULTS = 0  # rows: dtype object, rank, MAX_RANK extents, MAX_RANK strides
    SPANS = 2  # rows, one per array: first byte, end, alias class, whether it is written
    OPERANDS = 4  # rows: index of an array (or after them, the workspace or 0), byte offset
    JOBS = 6  # rows: useful threads, tasks, address of each task's first piece, address of pieces
    NUMBERS = 8  # rows: each number that the kernels read, as float64 and as int64
    FREE_NUMBERS = 10  # rows: an attribute's name, and the row of NUMBERS that its float replaces
    ON_FAULT = 12  # the function that raises the error for a bad index, given the arrays
    WORKSPACE_BYTES = 13
    SCRATCH_BYTES = 14
    THREADS = 15
    POOLED = 16
    RELEASES_GIL = 17
    IS_LONG = 18  # implies RELEASES_GIL


FIELD_WORDS = max(PlanField) + 1
RESULT_WORDS = 2 + 2 * MAX_RANK
SPAN_WORDS = 4
OPERAND_WORDS = 2
JOB_WORDS = 4
NUMBER_WORDS = 2
FREE_NUMBER_WORDS = 2
# A kernel, its parameters, the index of its first operand, begin, end, units per slice, and the
# row of its first number.
PIECE_WORDS = 7
DLPACK_DTYPES = 128  # a dtype stands at 16 times its DLPack code, plus its size


class Setting(IntEnum):
    """What Python tells the runtime once."""

    ARRAY_TYPE = 0
    LIST_TYPE = auto()
    TUPLE_TYPE = auto()
    FLOAT_TYPE = auto()
    INT_TYPE = auto()
    STR_TYPE = auto()
    BOOL_TYPE = auto()
    NONE = auto()
    NEW_FROM_DESCR = auto()  # NumPy's C functions
    SET_BASE_OBJECT = auto()
    SET_HANDLER = auto()
    POOL_HANDLER = auto()
    POOL_LIMIT = auto()
    THREADS = auto()
    MAIN_THREAD = auto()  # the one that runs Python's signal handlers
    OPENMP_PARALLEL = auto()  # 0 unless there are OpenMP threads to borrow
    OPENMP_THREADS = auto()
    OPENMP_THREAD_NUMBER = auto()
    TRUE = auto()
    TENSOR_TYPE = auto()  # from here on, set once PyTorch is in use
    PARAMETER_TYPE = auto()
    REQUIRES_GRAD = auto()  # two names
    IS_NEG = auto()
    VIEW_TENSOR = auto()  # DLPack's C functions
    MAKE_TENSOR = auto()
    DTYPES = auto()  # the address of DLPACK_DTYPES dtype objects


class Export(IntEnum):
    """The addresses that the runtime gives Python."""

    SETTINGS = 0
    DESCRIBE = auto()
    RUN = auto()
    AS_ARRAYS = auto()
    AS_TENSORS = auto()
    MALLOC = auto()
    CALLOC = auto()
    REALLOC = auto()
    FREE = auto()
    RELEASE = auto()
    FORGET_WORKERS = auto()
