"""Drops what nothing reads, which a reviewer would ask about and -Werror would refuse."""

from tilewright.ascend.isa.instructions.control import Get
from tilewright.ascend.program.program import (
    Assign,
    Block,
    Call,
    If,
    Loop,
    Section,
    Statement,
    While,
    expressions,
    statements,
)
from tilewright.ascend.program.scalars import Scope, Variable


def prune(block: Block) -> Block:
    while True:
        before = list(statements(block, into_stages=False))
        block = _keep(block, {variable for each in before for variable in reads(each)})
        if sum(1 for _ in statements(block, into_stages=False)) == len(before):
            return block


def reads(statement: Statement) -> set[Variable]:
    """The variables that `statement` itself uses, besides the one that it sets."""
    if isinstance(statement, Loop):
        statement = statement._replace(steps=None)
    found = {item for item in expressions(statement) if isinstance(item, Variable)}
    if isinstance(statement, Assign):
        return found - {statement.variable}
    return found - {statement.result} if isinstance(statement, Call) else found


def _keep(block: Block, read: set[Variable]) -> Block:
    kept: Block = []
    for statement in block:
        match statement:
            case Assign(variable) if variable.scope is Scope.LOCAL and variable not in read:
                pass
            case Call(instruction, _, _, result) if instruction is Get and result not in read:
                pass
            case Loop(body=[]) | Section(body=[]) | If(body=[], otherwise=[]):
                pass
            case If(condition, body, otherwise) if condition.op == "constant":
                kept += _keep(body if condition.args[0] else otherwise, read)
            case Loop() | While() | Section():
                kept.append(statement._replace(body=_keep(statement.body, read)))
            case If(condition, body, otherwise):
                kept.append(If(condition, _keep(body, read), _keep(otherwise, read)))
            case _:
                kept.append(statement)
    return kept
