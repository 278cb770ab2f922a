"""Prints the host code that picks a call's variant, or refuses the call and names the cause."""

from collections.abc import Iterator

from tilewright.ascend.export import text
from tilewright.ascend.export.declaration import Declaration
from tilewright.ascend.export.merge import Selector
from tilewright.ascend.export.options import compiled_values, is_always_compiled, listed
from tilewright.ascend.export.refusals import with_values
from tilewright.ascend.export.versions import Variant

_FIX = "export it again with an example of this call"
_EXACT_IN_FLOAT = 2.0**24


def print_choice(op: Declaration, selector: Selector, direct: bool) -> str:
    """The body of ChooseVariant, which sets `variant`."""
    lines = [f"REQUIRE({test}, {message});" for test, message in _single_checks(op, direct)]
    lines += ["", "variant = -1;"]
    for number, variant in enumerate(op.variants):
        tests = " && ".join([*_tests(op, variant), *_dtype_test(op, variant, selector)]) or "true"
        lines += [f"{'} else ' * bool(number)}if ({tests}) {{", f"{text.INDENT}variant = {number};"]
    known = "; ".join(f"({each})" for each in describe_variants(op))
    message = f"it has no variant for this combination, only for {known}; {_FIX}"
    return "\n".join([*lines, "}", f"REQUIRE(variant >= 0, {text.string(message)});"])


def describe_variants(op: Declaration) -> list[str]:
    """Each in words, in the order of their numbers."""
    return [", ".join(_conditions_in_words(op, variant)) or "any call" for variant in op.variants]


def _conditions_in_words(op: Declaration, variant: Variant) -> Iterator[str]:
    for tensor in op.inputs:
        if tensor.optional:
            yield f"{tensor.name} {'left out' if tensor.position in variant.left_out else 'given'}"
    for position, value in variant.values:
        yield f"{op.attributes[position].name}={listed(op.attributes[position], [value])}"
    for position in sorted(variant.whole):
        yield f"{op.attributes[position].name} a whole number up to 2^24"
    own = [version for version in op.versions.values() if version.variant == variant]
    served = [column for column in op.columns if any(each.serves(column) for each in own)]
    if len(served) < len(op.columns):
        tensors = [leader.tensor for leader in op.leaders]
        options = (" with ".join(f"{t.name} of {c[t.position]}" for t in tensors) for c in served)
        yield " or ".join(dict.fromkeys(options))


def _single_checks(op: Declaration, direct: bool) -> Iterator[tuple[str, str]]:
    """What no variant takes, whatever the rest of the call is."""
    for tensor in op.inputs:
        left_out = {tensor.position in variant.left_out for variant in op.variants}
        if tensor.optional and left_out == {True}:
            yield f"!{tensor.given}", text.string(f"it was exported without {tensor.name}; {_FIX}")
        elif tensor.optional and left_out == {False}:
            message = f"it was exported only with {tensor.name} given; {_FIX}"
            yield tensor.given, text.string(message)
    for option in op.attributes:
        if is_always_compiled(option.position, op.versions.values()):
            values = compiled_values(option.position, op.versions.values())
            message = f"it was exported only for {option.name}={listed(option, values)}; {_FIX}"
            given = {} if direct else option.logged
            yield " || ".join(map(option.equals, values)), with_values(message, given)


def _tests(op: Declaration, variant: Variant) -> Iterator[str]:
    for tensor in op.inputs:
        if tensor.optional:
            yield "!" * (tensor.position in variant.left_out) + tensor.given
    values = dict(variant.values)
    for option in op.attributes:
        if option.position in values:
            yield option.equals(values[option.position])
        elif option.takes_none:  # this variant would take what stands for None as a value
            yield f"!({option.equals(None)})"
        if option.position in variant.whole:
            yield f"std::trunc({option.local}) == {option.local}"
            yield f"std::fabs({option.local}) <= {text.number(_EXACT_IN_FLOAT)}"


def _dtype_test(op: Declaration, variant: Variant, selector: Selector) -> Iterator[str]:
    """Nothing, if the variant has a version for every column."""
    declared = list(dict.fromkeys(op.key(column, variant) for column in op.columns))
    served = [key for key in declared if key in op.versions]
    if len(served) < len(declared):
        yield f"({selector.test(served, declared)})"
