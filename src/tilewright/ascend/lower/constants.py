"""The hardware's numbers that generated code uses, under the names that they have in its C++."""

from tilewright.ascend.isa import chips
from tilewright.ascend.program.constants import constant
from tilewright.ir import shapes

BITS_PER_BYTE = constant("BITS_PER_BYTE", 8, "a mask has one bit for each element")
BITS_PER_SHORT = constant("BITS_PER_SHORT", 16, "And, Or and Not take masks as 16-bit words")
WORD_BYTES = constant("WORD_BYTES", 4, "of float and int32_t, in which all arithmetic is done")
BLOCK_BYTES = constant("BLOCK_BYTES", chips.BLOCK, "the unit of UB addresses and strides")
FLOATS_PER_BLOCK = constant("FLOATS_PER_BLOCK", chips.BLOCK // 4, "BLOCK_BYTES / sizeof(float)")
BLOCKS_PER_REPEAT = constant(
    "BLOCKS_PER_REPEAT", chips.REPEAT // chips.BLOCK, "a vector instruction works in such repeats"
)
LANES = constant("LANES", chips.REPEAT // 4, "floats in a repeat; Compare needs whole repeats")
REQUEST_BYTES = constant("REQUEST_BYTES", chips.GRANULE, "GM is read and written in such requests")
MAX_RANK = constant("MAX_RANK", shapes.MAX_RANK, "the most axes of an ND tensor")
COLUMNS = constant("COLUMNS", 0, "the extent along which a tile's columns run")
ROWS = constant("ROWS", 1, "the extent along which a tile's rows run")
BRCB_ROWS = constant("BRCB_ROWS", 8, "Brcb takes so many rows in a repeat")
