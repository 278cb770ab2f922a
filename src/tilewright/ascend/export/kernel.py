"""Prints the kernel class: one template, whose parameters are the features of its versions."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

from tilewright.ascend.export import names, text
from tilewright.ascend.export.code import Code, outline
from tilewright.ascend.export.declaration import HELPERS, Declaration
from tilewright.ascend.export.function import length_of
from tilewright.ascend.export.merge import Feature, Key, Selector, merge_body, merge_code
from tilewright.ascend.export.reach import reachable, without_unread_parameters
from tilewright.ascend.export.stage import StageFunction, type_of
from tilewright.ascend.export.versions import Version
from tilewright.ascend.isa.operands import Position, Space
from tilewright.ascend.program.program import Program, Stage
from tilewright.ascend.program.scalars import Scope, Variable
from tilewright.ascend.program.tensors import Resource, TBuf, TBufPool, TensorType, TQue

# Of the member functions, by how their names start. The others follow.
_ORDER = ("Init", "Process", "CopyIn", "Compute", "Evaluate", "CopyOut")
_POOL_BUFFERS = 16  # the most that a TBufPool can hand out
# The entry makes the TPipe: inside the kernel's object it keeps the compiler from folding scalars.
_PIPE = "AscendC::TPipe*"


class Method(NamedTuple):
    name: str
    doc: str
    parameters: str
    body: str
    origin: object  # the Python method


class KernelClass(NamedTuple):
    methods: dict[str, Method]
    members: list[str]
    aliases: dict[str, str]  # a type, and its name
    has_workspace: bool  # whether Init takes it
    has_pipe: bool  # likewise, the entry's TPipe
    pipe_members: list[str]  # those that point to it

    @property
    def text(self) -> str:
        """All its code, to see which helpers it needs."""
        methods = (f"{method.parameters} {method.body}" for method in self.methods.values())
        return "\n".join([*methods, *self.members, *self.aliases])


def print_kernel(op: Declaration) -> KernelClass:
    features = [
        Feature(each.parameter, each.prefix + "{0.code}", f"!{each.prefix}{{0.code}}")
        for each in op.leaders
    ]
    features += [Feature("VARIANT", "VARIANT == {0}", "VARIANT != {0}")] * op.numbers_variants
    selector = Selector("if constexpr", features, "ELEMENT_BYTES")
    own = (feature.name for feature in features)
    naming = _MemberNames({*HELPERS, *own, "tPipe", f"Kernel{op.type}", f"{op.type}TilingData"})
    types: dict[str, dict[Key, Code]] = {}
    named: dict[Key, dict[object, str]] = {}
    for key, version in op.versions.items():
        members: dict[object, str] = {}
        for member, name, kind in _data_members(version.program):
            members[member] = naming.name(name, "_", outline(kind))
            types.setdefault(members[member], {})[key] = kind
        every = {**version.program.stages, "Init": _declared_init(op, version)}.values()
        stages = reachable(every)
        for stage in stages:
            kinds = ((each.name, outline(type_of(each.type))) for each in stage.parameters)
            members[stage] = naming.name(
                stage.name, "", () if stage.name == "Init" else tuple(kinds)
            )
        named[key] = members
    every_name = {
        s: name for own in named.values() for s, name in own.items() if isinstance(s, Stage)
    }
    trimmed = without_unread_parameters(every_name)
    functions: dict[str, dict[Key, StageFunction]] = {}
    for key, members in named.items():
        for stage in (each for each in members if isinstance(each, Stage)):
            function = StageFunction(trimmed[stage], members, op.field_names, naming.reserved)
            functions.setdefault(members[stage], {})[key] = function
    inits = functions["Init"].values()
    has_workspace = any(init.parameters[-1].is_used for init in inits)
    for init in () if has_workspace else inits:
        init.parameters.pop()
    methods = {
        name: _method(name, functions[name], selector) for name in sorted(functions, key=_place)
    }
    pipes = [name for name, kinds in types.items() if (_PIPE,) in kinds.values()]
    for pipe in pipes:
        if init_alone := _init_without_member(methods, pipe):
            methods["Init"] = init_alone
            del types[pipe]
    return KernelClass(
        _without_repeats(methods),
        [_member(merge_code(kinds, selector), name) for name, kinds in types.items()],
        selector.aliases,
        has_workspace,
        bool(pipes),
        [pipe for pipe in pipes if pipe in types],
    )


def _init_without_member(methods: Mapping[str, Method], pipe: str) -> Method | None:
    """If only Init uses the pipe, it can use its parameter, and the class need not keep it."""
    if any(text.mentions(each.body, pipe) for each in methods.values() if each.name != "Init"):
        return None
    return methods["Init"]._replace(body=re.sub(rf"\b{pipe}->", "tPipe->", methods["Init"].body))


def _declared_init(op: Declaration, version: Version) -> Stage:
    """Init takes every tensor that is declared, even one that this version does without."""
    init = version.program.stages["Init"]
    parameters = list(init.parameters)
    for tensor in (op.inputs[position] for position in sorted(version.variant.left_out)):
        kind = TensorType(Space.GM, tensor.dtypes[0], tensor.is_list)
        parameters.insert(tensor.position, Variable(tensor.name, Scope.PARAMETER, kind))
    return replace(init, parameters=tuple(parameters))


def _without_repeats(methods: dict[str, Method]) -> dict[str, Method]:
    """Of the functions that one method has made, those that come out alike are printed once."""
    while True:
        alike: dict[tuple[object, ...], list[str]] = {}
        for name, method in methods.items():
            alike.setdefault((method.origin, method.parameters, method.body), []).append(name)
        renamed: dict[str, str] = {}
        for group in (group for group in alike.values() if len(group) > 1):
            first, *others = (re.findall(r"[A-Z][a-z]*\d*", name) for name in group)
            common = "".join(word for word in first if all(word in each for each in others))
            is_free = common in group or common not in {"", *methods, *renamed.values()}
            renamed |= dict.fromkeys(group, common if is_free else group[0])
        if not renamed:
            return methods
        methods = {renamed.get(name, name): _renamed(m, renamed) for name, m in methods.items()}


def _renamed(method: Method, new: Mapping[str, str]) -> Method:
    """A call of a member function is a statement, so it starts a line."""
    call = re.compile(r"^( *)(\w+)\(", re.MULTILINE)
    body = call.sub(lambda found: f"{found[1]}{new.get(found[2], found[2])}(", method.body)
    return method._replace(name=new.get(method.name, method.name), body=body)


def _member(kind: str, name: str) -> str:
    """Static checkers ask that each scalar has a first value."""
    first = {"int64_t": " = 0", "float": " = 0.0f", "bool": " = false", _PIPE: " = nullptr"}
    return f"{kind} {name}{first.get(kind, '')};"


def _place(stage: str) -> int:
    return next((n for n, start in enumerate(_ORDER) if stage.startswith(start)), len(_ORDER))


def _method(name: str, versions: Mapping[Key, StageFunction], selector: Selector) -> Method:
    first = next(iter(versions.values()))
    parameters = []
    for position in range(len(first.parameters)):
        each = {key: function.parameters[position] for key, function in versions.items()}
        kind = merge_code({key: one.type for key, one in each.items()}, selector)
        pattern = "const {} &{}" if all(one.by_reference for one in each.values()) else "{} {}"
        lead = "" if all(one.is_used for one in each.values()) else "[[maybe_unused]] "
        parameters.append(lead + pattern.format(kind, next(iter(each.values())).name))
    body = merge_body({key: function.print() for key, function in versions.items()}, selector)
    return Method(name, first.stage.doc, ", ".join(parameters), body, first.stage.origin or name)


class _MemberNames:
    """Gives one name to the members that several versions have in common."""

    def __init__(self, reserved: set[str]) -> None:
        self.reserved = reserved
        self._stems: dict[Hashable, str] = {}

    def name(self, wanted: str, suffix: str, kind: Hashable) -> str:
        key = wanted, suffix, kind
        if key not in self._stems:
            self._stems[key] = names.fresh(wanted, {*self.reserved, *self._stems.values()})
        return self._stems[key] + suffix


def _data_members(program: Program) -> list[tuple[object, str, Code]]:
    return [
        *((each, each.name, (_resource_type(each),)) for each in program.resources),
        *((each, each.name, type_of(each.type)) for each in program.members),
    ]


def _resource_type(resource: Resource) -> str:
    position = "AscendC::TPosition::{}".format
    match resource:
        case TQue(position=Position.VECIN_TO_VECOUT):
            return f"AscendC::TQueBind<{position('VECIN')}, {position('VECOUT')}, {resource.depth}>"
        case TQue():
            return f"AscendC::TQue<{position(resource.position.name)}, {length_of(resource.depth)}>"
        case TBuf():
            return f"AscendC::TBuf<{position('VECCALC')}>"
        case TBufPool():
            return f"AscendC::TBufPool<{position('VECCALC')}, {_POOL_BUFFERS}>"
    return _PIPE
