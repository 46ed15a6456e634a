"""Finds accesses that C leaves unsequenced (C11 6.5p2), as in `p->n = q->n++`, and checks that they do not overlap.

The source says which operators order their operands. Each load and store belongs to one of its tokens.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from vestigia_nix.law.front.flow import analyse, immediate_dominators
from vestigia_nix.law.front.function import plain_variables
from vestigia_nix.law.front.ir import (
    ADDRESS,
    INT,
    Blocks,
    Instruction,
    Operand,
    Type,
    Unsupported,
    call_of,
    insert_before,
)
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.source import Group, Item, Token, split

UNSEQUENCED = "__vestigia_unsequenced"  # Takes the address and the size of each of two accesses.
UNORDERED = "an object is changed and also accessed in one expression, in no defined order"
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_STEPS = {"++", "--"}
_BINARY = {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "<", ">", "<=", ">=", "==", "!="}
_CONTROL = {"if", "while", "for", "switch"}
_KEYWORDS = {*_CONTROL, "else", "do", "return", "case", "sizeof", "__extension__"}
_MOST_PAIRS = 100_000
Pair = tuple[Instruction, Instruction]


class _Effects(NamedTuple):
    """The accesses of an expression."""

    reads: list[Instruction]
    writes: list[Instruction]
    pending: list[Instruction]  # The writes that no sequence point completes before the expression has its value.


def check_sequencing(module: Module, blocks: Blocks) -> None:
    accesses = _Accesses(module, blocks)
    if not accesses.written:
        return
    accesses.of_group(module.source.outermost(accesses.written[-1]))
    plain = plain_variables([i for block in blocks.values() for i in block])
    pairs = [pair for pair in accesses.pairs if _may_overlap(module, pair, plain)]
    if pairs:
        _add_checks(blocks, pairs, accesses.copies)


class _Accesses:
    """Walks a function's text by the precedence of its operators, and collects the unsequenced pairs."""

    def __init__(self, module: Module, blocks: Blocks) -> None:
        self.reads: dict[int, list[Instruction]] = {}  # By the position of their token.
        self.writes: dict[int, list[Instruction]] = {}
        self.pairs: list[Pair] = []
        for access in (i for block in blocks.values() for i in block if i.op in ("load", "store") and not i.is_atomic):
            if (position := module.debug.position(access.location)) is not None:
                token = module.source.token_at(position)
                changes = token in _ASSIGNMENTS or token in _STEPS
                # The store of `x += 1` stands for its load. A store at another token initialises a variable.
                if changes == (access.op == "store"):
                    (self.writes if changes else self.reads).setdefault(position, []).append(access)
        self.copies: dict[Instruction, Instruction] = {}  # For a struct's copy: a load and a store that stand for it.
        for copy in (i for block in blocks.values() for i in block if str(i.callee).startswith("llvm.memcpy")):
            self.add_copy(module, copy)
        self.read, self.written = sorted(self.reads), sorted(self.writes)

    def add_copy(self, module: Module, copy: Instruction) -> None:
        """Clang places the assignment of a struct at its right side."""
        position, (_, to, source, size, *_) = module.debug.position(copy.location), copy.operands
        if position is None or size.kind != "number":
            return
        earlier = [item for item in module.source.tree.around(position).items if item.start < position]
        operator = next((item for item in reversed(earlier) if item.text in ("=", ",", ";", "?", ":")), None)
        if operator and operator.text == "=":
            type_ = Type("array", size.value, 1)
            load, store = Instruction("load", type_, [source]), _store(Operand("undefined", type_), to)
            self.reads.setdefault(position, []).append(load)
            self.writes.setdefault(operator.start, []).append(store)
            self.copies |= {load: copy, store: copy}

    def conflict(self, some: list[Instruction], others: list[Instruction]) -> None:
        if len(self.pairs) + len(some) * len(others) > _MOST_PAIRS:
            raise Unsupported(f"a function with more than {_MOST_PAIRS:,} pairs of unsequenced accesses")
        self.pairs += product(some, others)

    def unordered(self, operands: Iterable[_Effects]) -> _Effects:
        found = _Effects([], [], [])
        for operand in operands:
            self.conflict(found.writes, operand.reads + operand.writes)
            self.conflict(found.reads, operand.writes)
            for total, part in zip(found, operand, strict=True):
                total.extend(part)
        return found

    def of_group(self, group: Group, *, is_call: bool = False) -> _Effects:
        if not _between(self.written, group):
            return _Effects([i for position in _between(self.read, group) for i in self.reads[position]], [], [])
        if is_call:
            return self.unordered(map(self.of_expression, split(group.items, ",")))._replace(pending=[])
        found = _in_order([self.of_expression(part) for part in _sequenced(group.items)])
        return found._replace(pending=[]) if group.text == "{" else found

    def of_expression(self, items: list[Item]) -> _Effects:
        """One without a comma outside brackets."""
        for index, item in enumerate(items):
            if item.text in _ASSIGNMENTS:
                operands = self.unordered([self.of_logic(items[:index]), self.of_expression(items[index + 1 :])])
                return self.then(operands, [], self.writes.get(item.start, []))
            if item.text == "?":
                colon = _colon_of(items, index)
                then, otherwise = self.of_expression(items[index + 1 : colon]), self.of_expression(items[colon + 1 :])
                found = _in_order([self.of_logic(items[:index]), then, otherwise])
                return found._replace(pending=then.pending + otherwise.pending)
        return self.of_logic(items)

    def of_logic(self, items: list[Item]) -> _Effects:
        return _in_order([self.unordered(map(self.of_operand, _operands(part))) for part in split(items, "&&", "||")])

    def of_operand(self, items: list[Item]) -> _Effects:
        """One without binary operators outside brackets, such as `*table[i++].next(j)`."""
        groups = (
            self.of_group(item, is_call=_is_call(items, index))
            for index, item in enumerate(items)
            if isinstance(item, Group)
        )
        reads, writes = ([i for item in items for i in kind.get(item.start, ())] for kind in (self.reads, self.writes))
        return self.then(self.unordered(groups), reads, writes)

    def then(self, operands: _Effects, reads: list[Instruction], writes: list[Instruction]) -> _Effects:
        """An operator's own accesses follow the values of its operands, but not their side effects."""
        self.conflict(operands.pending, reads + writes)
        return _Effects(operands.reads + reads, operands.writes + writes, operands.pending + writes)


def _between(positions: list[int], group: Group) -> list[int]:
    return positions[bisect_left(positions, group.start + 1) : bisect_left(positions, group.end)]


def _colon_of(items: list[Item], question_mark: int) -> int:
    depth = 0
    for index in range(question_mark, len(items)):
        depth += {"?": 1, ":": -1}.get(items[index].text, 0)
        if not depth:
            return index
    return len(items)


def _in_order(parts: list[_Effects]) -> _Effects:
    reads, writes = [i for part in parts for i in part.reads], [i for part in parts for i in part.writes]
    return _Effects(reads, writes, parts[-1].pending)


def _sequenced(items: list[Item]) -> Iterator[list[Item]]:
    """The statements, labels, conditions of `if` and its kin, and operands of commas."""
    for part in split(items, ";", ",", "else", "do"):
        start = open_choices = 0
        for index, item in enumerate(part):
            ends_label = item.text == ":" and not open_choices
            open_choices += {"?": 1, ":": -1}.get(item.text, 0) if not ends_label else 0
            if ends_label or (item.text == "{" and index == start) or (index and part[index - 1].text in _CONTROL):
                yield part[start : index + 1]
                start = index + 1
        if start < len(part) or not part:
            yield part[start:]


def _is_value(item: Item) -> bool:
    """Whether an operand can end with it."""
    return isinstance(item, Group) or (item.text not in _KEYWORDS and bool(re.match(r"[\w\"']", item.text)))


def _operands(items: list[Item]) -> list[list[Item]]:
    found: list[list[Item]] = [[]]
    is_complete = False
    for item in items:
        if is_complete and item.text in _BINARY:
            found.append([])
        else:
            found[-1].append(item)
        is_complete = _is_value(item) or (is_complete and item.text in _STEPS)
    return found


def _is_call(items: list[Item], index: int) -> bool:
    """Whether these brackets hold arguments. After `(T)` they hold the operand of a cast instead."""
    if items[index].text != "(" or not index or not _is_value(callee := items[index - 1]):
        return False
    if isinstance(callee, Token) or callee.text == "[":
        return True
    inside = [item.text for item in callee.items]
    return inside[:1] == ["*"] or "->" in inside or "." in inside


def _may_overlap(module: Module, pair: Pair, plain: dict[str, Instruction]) -> bool:
    one, other = (access.address for access in pair)
    assert one
    assert other
    if any(address.kind == "register" and address.value in plain for address in (one, other)):
        return bool(one.value == other.value)
    if one.kind == other.kind == "global" and one.value != other.value:
        return False
    return len({_bit_field(module, access) for access in pair}) == 1


def _bit_field(module: Module, access: Instruction) -> str | None:
    """Its name, if the access is to a bit-field. Neighbouring ones share bytes, but are different objects."""
    register = access.result if access.op == "load" else access.operands[0].value
    if not str(register).startswith("bf."):
        return None
    position, text = module.debug.position(access.location) or 0, module.source.text
    if access.op == "load":
        return module.source.token_at(position)
    prefixed = re.compile(r"(?:\+\+|--)[\s(]*\w(?:[\w\s.()]|->|\[[^]]*\])*").match(text, position)
    names = re.findall(r"\w+", prefixed[0] if prefixed else text[max(position - 200, 0) : position])
    return str(names[-1])


def _add_checks(blocks: Blocks, pairs: list[Pair], copies: dict[Instruction, Instruction]) -> None:
    """Each stands before the later access of its pair."""
    order = analyse(blocks)[0]
    dominators = immediate_dominators(blocks, order)
    home = {i: (label, index) for label in order for index, i in enumerate(blocks[label])}
    home |= {access: home[copy] for access, copy in copies.items() if copy in home}

    def above(label: str) -> list[str]:
        found = [label]
        while found[-1] in dominators:
            found.append(dominators[found[-1]])
        return found

    additions: dict[Instruction, list[Instruction]] = {}
    for serial, pair in enumerate(pair for pair in pairs if pair[0] in home and pair[1] in home):
        earlier, later = sorted(pair, key=lambda access: (order[home[access][0]], home[access][1]))
        checks, (address, size) = additions.setdefault(copies.get(later, later), []), _range(earlier)
        if earlier.address == later.address and home[earlier][0] in above(home[later][0]):
            checks.append(Instruction("undefined", subject=UNORDERED))
            continue
        if home[earlier][0] not in (before_later := above(home[later][0])):
            # Only some runs make the earlier access, so a new variable keeps its address, or null.
            kept, fork = f"unsequenced {serial}", next(b for b in above(home[earlier][0]) if b in before_later)
            variable = Operand("register", ADDRESS, kept)
            additions.setdefault(blocks[fork][-1], []).extend(
                [Instruction("alloca", ADDRESS, result=kept), _store(Operand("zero", ADDRESS), variable)]
            )
            additions.setdefault(copies.get(earlier, earlier), []).append(
                _store(address._replace(type=ADDRESS), variable)
            )
            checks.append(Instruction("load", ADDRESS, [variable], result=f"{kept} loaded"))
            address = Operand("register", ADDRESS, f"{kept} loaded")
        checks.append(call_of(UNSEQUENCED, address, size, *_range(later)))
    insert_before(blocks, additions)


def _store(value: Operand, to: Operand) -> Instruction:
    return Instruction("store", operands=[value, to])


def _range(access: Instruction) -> tuple[Operand, Operand]:
    assert access.address
    return access.address, Operand("number", INT, access.accessed.size)
