"""The walk that turns a typed graph into operations on floats, words and masks.

Each node gets a *form*: one legal node, or for int64 a pair. Its instructions are selected at once,
needed or not, and the routine drops the dead ones later. Both halves of an int64 are thus computed
side by side, and however long an emulation is, few of its values are alive at a time.
"""

from collections.abc import Callable, Sequence

from tilewright.ascend.lower.arithmetic import emulations, pairs, storage
from tilewright.ascend.lower.arithmetic.bounds import fits, is_integer, is_small
from tilewright.ascend.lower.arithmetic.pairs import Pair
from tilewright.ascend.lower.arithmetic.selection import Selector
from tilewright.ascend.lower.arithmetic.storage import Form
from tilewright.ascend.lower.arithmetic.words import COMPARISONS, cast, legal, word, wrap
from tilewright.errors import DTypeError
from tilewright.ir import dtypes
from tilewright.ir.dtypes import bool_, float32, float64, int16, int32, int64
from tilewright.ir.nodes import Node, Op, walk
from tilewright.ir.simplify import convert, is_constant, make
from tilewright.ir.symbols import Symbol, node_of
from tilewright.ir.term import Term

_SHIFTS = (Op.SHL, Op.SHR)


class Legaliser:
    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._forms: dict[Node, Form] = {}

    def stored(self, root: Node) -> Node:
        """A legal node whose tile has `root` as it lies in memory."""
        dtype, as_tile = root.dtype, self._selector.as_tile
        assert dtype is not None
        _check_dtype(root)
        if self._selector.is_leaf(root) and not root.uniform and dtype != bool_:
            return root
        if dtype == bool_:
            return storage.bytes_of(self._word(root), as_tile)
        if dtype.itemsize == 8:
            return storage.join(self._pair(root), as_tile)
        if dtype.itemsize == 4:
            return self._word(root)
        # From a float, the chain of casts does the rounding and the saturating too.
        if root.op is Op.CAST and root.args[0].dtype == float32:
            root = root.args[0]
        elif dtype in dtypes.HALVES:
            root = convert(root, float32)
        elif dtype == int16 and root.op is Op.SUB and self._are_tiles(root.args):
            return root  # even x - x: a plain 0 would leave the load of x unread
        elif dtype == int16 and (known := self._word(root)).op is Op.CONSTANT:
            return convert(known, int16)
        return storage.narrow(as_tile(self._word(root)), dtype)

    def _are_tiles(self, nodes: Sequence[Node]) -> bool:
        return all(self._selector.is_leaf(node) and not node.uniform for node in nodes)

    def _form(self, root: Node) -> Form:
        def is_given(node: Node) -> bool:
            return node in self._forms or node.uniform or self._selector.is_leaf(node)

        for node in walk([root], stop=is_given):
            if node not in self._forms:
                form = self._forms[node] = self._legalise(node)
                self._selector.select(_words_in(form))
        return self._forms[root]

    def _word(self, node: Node) -> Node:
        """Of an int64, the lower one."""
        return _words_in(self._form(node))[0]

    def _pair(self, node: Node) -> Pair:
        form = self._form(node)
        return form if isinstance(form, Pair) else pairs.sign_extend(form)

    def _term(self, node: Node) -> Symbol:
        """A term of any dtype, whose operations are legalised in the order they are written."""

        def legalised(node: Node) -> Node:
            self._form(node)
            return node

        return Symbol(node, legalised)

    def _legalise(self, node: Node) -> Form:
        if node.uniform:
            return storage.load_uniform(node)
        _check_dtype(node)
        if self._selector.is_leaf(node):
            return storage.load(node)
        if node.op is Op.CAST:
            return self._cast(node)
        if (simpler := self._in_words(node) or self._emulated(node)) is not None:
            return self._form(simpler)
        forms = [self._forms[arg] for arg in node.args]
        if isinstance(forms[-1], Pair):
            form: Form = pairs.OPERATIONS[node.op](*forms)
            return form
        if _is_bool_as_number(node) and self._selector.is_leaf(node.args[0]):
            return storage.byte_of(node.args[0]).minimum(1)
        return word(legal(make(node.op, *map(node_of, forms), value=node.value)))

    def _cast(self, node: Node) -> Form:
        (source,), dtype = node.args, node.dtype
        assert dtype is not None
        if dtypes.is_float(dtype) and is_integer(source) and not fits(source, int32):
            return self._wide_as_float(source)
        x = word(self._word(source))
        if dtypes.is_float(dtype):
            return cast(x, dtype)
        if is_integer(source):
            return self._pair(source) if dtype == int64 else wrap(x, dtype)
        if dtype == int64:
            return storage.split(node_of(cast(x, int64)))
        low, high = dtypes.limits(dtype)
        return cast(x, int32).maximum(low).minimum(high)

    def _wide_as_float(self, source: Node) -> Form:
        if source.dtype == dtypes.parse_dtype("uint64"):
            # Halved to fit int64. The lowest bit stays, since it may decide the rounding.
            bits = cast(self._term(source), int64)
            halved = cast((bits.shr(1) & (2**63 - 1)) | (bits & 1), float32)
            return self._form(node_of((bits < 0).where(2 * halved, cast(bits, float32))))
        return cast(word(storage.join(self._pair(source), self._selector.as_tile)), float32)

    def _in_words(self, node: Node) -> Node | None:
        """An operation on narrow integers, or on int64 values that are narrow, done in int32."""
        first = 1 if node.op is Op.WHERE else 0
        conditions, operands = node.args[:first], node.args[first:]
        dtype = operands[0].dtype
        if not is_integer(operands[0]) or dtype == int32 or node.op is Op.REINTERPRET:
            return None
        assert dtype is not None
        assert node.dtype is not None
        word_dtype = int32
        if dtype.itemsize > 2:
            integers = filter(is_integer, (node, *operands))
            if node.op in _SHIFTS or not all(fits(each, int32) for each in integers):
                if not self._compares_as_floats(node):
                    return None
                word_dtype = float32
        converted = (convert(operand, word_dtype) for operand in operands)
        return convert(make(node.op, *conditions, *converted), node.dtype)

    def _compares_as_floats(self, node: Node) -> bool:
        """An int64 tile meets a small integer after a single Cast, without being split."""
        small = [arg for arg in node.args if is_integer(arg) and is_small(arg)]
        if node.op not in COMPARISONS or not small:
            return False
        return any(self._pair(arg).tile for arg in node.args)

    def _emulated(self, node: Node) -> Node | None:
        if node.op not in (Op.QUOTIENT, Op.GCD, Op.FMOD, *_SHIFTS):
            return None
        a, b = map(self._term, node.args)
        if node.op is Op.QUOTIENT:
            return node_of(emulations.quotient(a, b))
        if node.op is Op.GCD:
            return node_of(emulations.gcd(self._repeat, a, b))
        if node.op is Op.FMOD:
            return node_of(emulations.fmod(self._repeat, a, b))
        has_instruction = b.node.uniform if node.dtype == int32 else b.known is not None
        return None if has_instruction else node_of(emulations.shift(node.op.name, a, b))

    def _repeat(
        self, times: int, state: Sequence[Term], step: Callable[..., Sequence[Term]]
    ) -> Sequence[Term]:
        """See `emulations.Repeat`."""

        def words(terms: Sequence[Term]) -> list[Node]:
            return [each for term in terms for each in _words_in(self._form(node_of(term)))]

        variables = [self._named(term, self._selector.copy) for term in state]
        with self._selector.loop(times):
            self._selector.assign(words(variables), words(step(*variables)))
        # Under new names, or an expression that the loop has too would get its stale value.
        return [self._named(variable, self._selector.rename) for variable in variables]

    def _named(self, term: Term, new_word: Callable[[Node], Node]) -> Term:
        """A term of the same value that is no operation, made of `new_word` of each old one."""
        words = [word(new_word(each)) for each in _words_in(self._form(node_of(term)))]
        name = self._selector.new_name(term.dtype)
        self._forms[name] = Pair(words[0], words[1]) if term.dtype == int64 else words[0]
        return self._term(name)


def _words_in(form: Form) -> list[Node]:
    return [node_of(form.low), node_of(form.high)] if isinstance(form, Pair) else [node_of(form)]


def _is_bool_as_number(node: Node) -> bool:
    """Whether it is where(condition, 1.0, 0.0)."""
    if node.op is not Op.WHERE or node.dtype != float32:
        return False
    return is_constant(node.args[1], 1) and is_constant(node.args[2], 0)


def _check_dtype(node: Node) -> None:
    if node.dtype is not None and node.dtype == float64:
        raise DTypeError(
            "the AI Core has no float64, but a tensor or a cast of this call has that dtype; "
            "use float32 instead"
        )
