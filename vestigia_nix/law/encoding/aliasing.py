"""Accesses that C lets a compiler assume are to different bytes: by unrelated types, and beside a `restrict` pointer.
Likewise the accesses that a function with the attribute `pure` or `const` promises not to make.

Where they are not, an optimised build may compute something else than we do, so no pass is given. The earlier access is
remembered without its path, so a run that is stopped here need not be wrong, and the verdict is inconclusive.
"""

import re
from functools import cache
from typing import NamedTuple

from vestigia_nix.law.encoding.memory import Access, Memory
from vestigia_nix.law.encoding.recorder import site_of
from vestigia_nix.law.encoding.state import Frame
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import FIRST_OBJECT, Value, View, leaves
from vestigia_nix.law.front.ir import Place
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.logic import build

_ANY_TYPE = "omnipotent char"


class _Type(NamedTuple):
    """A node of clang's type-based alias analysis. A scalar's only member is the type that it may be accessed as."""

    name: str
    members: tuple[tuple["_Type", int], ...]


class _Tag(NamedTuple):
    base: _Type  # The outermost struct that the access names, or the scalar.
    scalar: _Type
    offset: int


class _Footprint(NamedTuple):
    start: int
    end: int
    exact: bool
    writing: bool

    @classmethod
    def of(cls, access: Access) -> "_Footprint":
        start, end = access.bounds
        return cls(start, end, access.offset.op == "const", access.writing)

    def conflicts(self, other: "_Footprint") -> bool:
        return (self.writing or other.writing) and self.start < other.end and other.start < self.end


@cache
def _type(module: Module, node: str) -> _Type:
    text = module.debug.nodes.get(node, "")
    name = re.search(r'!"([^"]*)"', text)
    members = re.findall(r"(!\d+), i64 (\d+)", text)
    return _Type(name[1] if name else "", tuple((_type(module, member), int(at)) for member, at in members))


@cache
def _tag(module: Module, node: int) -> _Tag | None:
    """None for an access that may alias anything: by a char, or through a union."""
    parts = re.match(r"!\{(!\d+), (!\d+), i64 (\d+)", module.debug.nodes.get(f"!{node}", ""))
    tag = parts and _Tag(_type(module, parts[1]), _type(module, parts[2]), int(parts[3]))
    return tag if tag and tag.scalar.name != _ANY_TYPE else None


def _leads_to(outer: _Tag, inner: _Tag) -> bool:
    """Whether the path of members from one access's base passes through the other's, as in LLVM's own rule."""
    type_, offset = outer.base, outer.offset
    while type_ != inner.base:
        if not type_.members:
            return False
        type_, start = max((m for m in type_.members if m[1] <= offset), key=lambda m: m[1], default=type_.members[0])
        offset -= start
    return offset == inner.offset


@cache
def _contains(outer: _Type, inner: _Type) -> bool:
    return outer == inner or any(_contains(member, inner) for member, _ in outer.members)


@cache
def _may_alias(one: _Tag, other: _Tag, *, exact: bool) -> bool:
    """Without exact offsets, members of one struct are taken to be accessed by their own types."""
    if exact:
        return _leads_to(one, other) or _leads_to(other, one)
    return _contains(one.base, other.base) or _contains(other.base, one.base) or one.scalar == other.scalar


class Aliasing:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.recorder = memory, memory.recorder
        self.typed: dict[int, dict[_Tag, dict[_Footprint, Place]]] = {}  # By object.
        # For each restrict pointer in force, and each object: its accesses through that pointer, and otherwise.
        self.restricted: dict[tuple[Frame, int | str], dict[int, tuple[set[_Footprint], set[_Footprint]]]] = {}
        self.pure: dict[Frame, int] = {}  # The calls of pure functions, each with the number of objects before it.
        memory.observers += [self.check_type, self.check_restrict, self.check_purity]

    def check_type(self, access: Access) -> None:
        node = access.instruction and access.instruction.access_tag
        if not node or not (tag := _tag(self.recorder.frame.module, node)):
            return
        footprint, earlier = _Footprint.of(access), self.typed.setdefault(access.object.number, {})
        for other, footprints in earlier.items():
            for old, place in footprints.items() if not _may_alias(tag, other, exact=True) else ():
                if footprint.conflicts(old) and not _may_alias(tag, other, exact=footprint.exact and old.exact):
                    message = (
                        f"bytes are accessed as {_described(tag)} here and as {_described(other)} at {place}, against"
                        " C's rule of strict aliasing; if the code is built with -fno-strict-aliasing, give that flag"
                    )
                    self.recorder.check(build.not_(access.when), Fault.UNSUPPORTED, message)
                    break
        if footprint not in earlier.setdefault(tag, {}):
            earlier[tag][footprint] = site_of(self.recorder.frame).place

    def restrict(self, frame: Frame, position: int | str, pointer: Value) -> Value:
        """Marks a parameter, by its position, or a variable, and so all the pointers that are derived from it."""
        known = self.restricted.setdefault((frame, position), {})
        targets = filter(None, map(self.memory.object, leaves(pointer.provenance)))
        known |= {target.number: (set(), set()) for target in targets if target.number not in known}

        def marked(view: View) -> View:
            return view._replace(restricts=view.restricts | {(frame.function, position)})

        return pointer._replace(provenance=self.memory.with_view(pointer.provenance, marked))

    def enter(self, frame: Frame) -> None:
        if frame.function.signature.purity:
            self.pure[frame] = len(self.memory.objects) + FIRST_OBJECT

    def check_purity(self, access: Access) -> None:
        """A compiler merges the calls of such a function, so a counter in it would stand still."""
        target = access.object
        for frame, first_own in self.pure.items():
            purity = frame.function.signature.purity
            is_foreign = target.kind == "global" or (target.number < first_own and target.number not in frame.objects)
            has_changed = target.number in self.recorder.state.memory
            if is_foreign and (access.writing or (purity == "const" and has_changed)):
                verb = "writes" if access.writing else "reads"
                message = f"{frame.function.name} has the attribute {purity}, but {verb} memory outside itself"
                self.recorder.check(build.not_(access.when), Fault.UNSUPPORTED, message)

    def check_fresh(self, frame: Frame, result: Value, first_own: int) -> None:
        """A compiler takes the result of a function with the attribute `malloc` to alias nothing."""
        targets = ((leaf, self.memory.object(leaf)) for leaf in leaves(result.provenance))
        older = [leaf for leaf, target in targets if target and (target.number < first_own or target.kind != "heap")]
        is_older = build.or_(*(build.equal(result.provenance, leaf) for leaf in older))
        message = f"{frame.function.name} has the attribute malloc, but returns memory that was there before"
        self.recorder.check(build.not_(is_older), Fault.UNSUPPORTED, message)

    def release(self, frame: Frame) -> None:
        self.pure.pop(frame, None)
        for key in [key for key in self.restricted if key[0] is frame]:
            del self.restricted[key]

    def check_restrict(self, access: Access) -> None:
        for (frame, position), objects in self.restricted.items():
            if access.object.number in objects and frame.thread == self.recorder.frame.thread:
                based, others = objects[access.object.number]
                own, foreign = (
                    (based, others) if (frame.function, position) in access.view.restricts else (others, based)
                )
                own.add(footprint := _Footprint.of(access))
                if any(map(footprint.conflicts, foreign)):
                    message = (
                        f"bytes that {frame.function.name} changes may be reached by a restrict pointer and by another"
                    )
                    self.recorder.check(build.not_(access.when), Fault.UNSUPPORTED, message)


def _described(tag: _Tag) -> str:
    return tag.scalar.name if tag.base == tag.scalar else f"{tag.scalar.name} in struct {tag.base.name}".rstrip()
