"""Tiles as they lie in memory, to and from the forms in which they are computed.

The chips cast between few pairs of dtypes, so 8-bit integers go through float16 and int16 through
float32. A bool is a byte in memory, true unless it is 0, and a bit of a mask in between.
"""

from collections.abc import Callable
from functools import reduce
from typing import TypeAlias

from tilewright.ascend.lower.arithmetic.bounds import fits
from tilewright.ascend.lower.arithmetic.pairs import Pair, sign_extend
from tilewright.ascend.lower.arithmetic.words import (
    WORD_BITS,
    cast,
    reinterpret,
    unsigned_shift,
    word,
)
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType, bool_, float16, float32, int16, int32, int64, uint8
from tilewright.ir.nodes import Node, Op, constant
from tilewright.ir.simplify import convert, is_constant, make
from tilewright.ir.symbols import Symbol, node_of
from tilewright.ir.term import Term
from tilewright.ir.typed_values import holds

Form: TypeAlias = Term | Pair
# Gives a tile for a node. If that is uniform, whatever is made of it would else be the host's job.
AsTile: TypeAlias = Callable[[Node], Node]


def load(tile: Node) -> Form:
    x, dtype = word(tile), tile.dtype
    assert dtype is not None
    if dtype == bool_:
        return byte_of(tile) > 0
    if dtypes.is_float(dtype) or dtype == int32:
        return x
    if dtype.itemsize == 1:
        return cast(cast(x, float16), int32)
    if dtype.itemsize == 2:
        signed = cast(cast(reinterpret(x, int16), float32), int32)
        return signed if dtype == int16 else signed & 0xFFFF
    if dtype.itemsize == 4:
        return Pair(reinterpret(x, int32), word(constant(0, int32)))
    return split(node_of(reinterpret(x, int64)))


def byte_of(tile: Node) -> Term:
    """The bytes of a bool tile, as float32."""
    return cast(cast(reinterpret(word(tile), uint8), float16), float32)


def load_uniform(node: Node) -> Form:
    """The host computes these nodes, and passes 32 bits at a time."""
    assert node.dtype is not None
    if node.dtype.kind not in "iu":
        return word(node)
    low = cast(word(node), int32)
    if holds(int32, dtypes.limits(node.dtype)):
        return low
    return sign_extend(low) if fits(node, int32) else split(convert(node, int64))


def split(whole: Node) -> Pair:
    """`selection` takes these two forms for the even and the odd words of a tile."""
    low, high = (node_of(cast(x, int32)) for x in (Symbol(whole), Symbol(whole).shr(WORD_BITS)))
    return Pair(word(low), word(high), None if whole.uniform else whole)


def join(pair: Pair, as_tile: AsTile) -> Node:
    """An int64 tile. No instruction interleaves words, but a cast from float32 places 24 bits."""
    if pair.tile is not None:
        return pair.tile
    low, high = pair.low, pair.high
    if node_of(high) is node_of(sign_extend(low).high):
        return _through(as_tile(node_of(low)), int64)
    middle = unsigned_shift(low, 16) | (high & 0xFF).shl(16)
    placed = (cast(middle, float32) * 2.0**16, cast(high.shr(8), float32) * 2.0**40)
    parts = [low & 0xFFFF, *(part for part in placed if not is_constant(node_of(part), 0))]
    tiles = (_through(as_tile(node_of(part)), int64) for part in parts)
    return reduce(lambda a, b: make(Op.OR, a, b), tiles)


def narrow(tile: Node, dtype: DType) -> Node:
    """A float32 tile, or one of words, as a narrower dtype. These casts saturate."""
    if dtype in dtypes.HALVES:
        return _through(tile, dtype)
    return _through(tile, int16) if dtype == int16 else _through(tile, int16, float16, dtype)


def bytes_of(condition: Node, as_tile: AsTile) -> Node:
    # Select takes any count of halves, unlike Compare.
    ones = make(Op.WHERE, as_tile(condition), constant(1, float16), constant(0, float16))
    return _through(ones, uint8)


def _through(tile: Node, *steps: DType) -> Node:
    for dtype in steps:
        tile = make(Op.CAST, tile, value=dtype.name)
    return tile
