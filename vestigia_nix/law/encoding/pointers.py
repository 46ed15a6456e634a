"""Pointer arithmetic, and the array that it confines a pointer to."""

from math import gcd
from typing import NamedTuple

from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import ENDLESS, Value, View, leaves
from vestigia_nix.law.front.ir import Instruction, Type
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const, to_signed

_FURTHEST = 1 << 62  # No object is this large, so a pointer that moves this far has left its object.
_SLACK = 4096  # No object lies this near to either end of the address space.


class Usage(NamedTuple):
    """What a function does with a pointer that it computes."""

    kept: bool  # It is stored, passed or compared.
    escapes: bool  # It is kept, or one that is derived from it is.


def element_pointer(memory: Memory, instruction: Instruction, operands: list[Value], usage: Usage) -> Value:
    recorder, type_, (base, *indices) = memory.recorder, instruction.type, operands
    offset, provenance, _ = recorder.defined(base)
    for position, index in enumerate(indices):
        steps = build.resize(recorder.integer(index), 64, signed=True)
        if position and type_.kind == "struct":
            provenance = _out_of_member(memory, provenance, offset, type_)
            struct, following = (offset, type_.size), type_.parts[steps.value + 1 :]
            offset, type_ = build.plus(offset, type_.offsets[steps.value]), type_.parts[steps.value]
            if type_.kind == "array" or type_.is_union:
                size = ENDLESS if _is_flexible(type_, following) else type_.size
                # At an unknown offset this costs more, so it is left out where clang checks the index itself.
                if offset.op == "const" or (size != ENDLESS and (usage.escapes or _is_padding(following))):
                    provenance = _into_member(memory, provenance, offset, size, struct)
            continue
        type_ = type_.parts[0] if position else type_
        if type_.size > 1:  # The product would wrap around, perhaps back into the object.
            most = _FURTHEST // type_.size
            near = build.and_(
                build.less(const(-most, 64), steps, signed=True), build.less(steps, const(most, 64), signed=True)
            )
            recorder.check(near, Fault.BOUNDS, "a pointer moves far out of bounds")
        offset = build.add(offset, build.times(steps, type_.size))
        if type_.kind == "array" and offset.op == "const" and not position:
            provenance = _into_array(memory, provenance, offset.value, type_.size or ENDLESS)
    pointer = Value(offset, provenance, base.uninit_mask)
    if usage.kept and offset is not base.bits:
        must_stay = "inbounds" in instruction.flags
        if must_stay and len(indices) == 1:
            is_null = build.and_(build.is_(provenance, 0), build.is_(base.bits, 0))
            recorder.check(
                build.implies(is_null, build.is_(offset, 0)), Fault.NULL, "a null pointer is moved", visible=FALSE
            )
        check_formed(memory, pointer, must_stay=must_stay)
    return pointer


def _is_padding(members: tuple[Type, ...]) -> bool:
    return len(members) < 2 and all(part.kind == "array" and part.parts[0].bits == 8 for part in members)


def _is_flexible(member: Type, following: tuple[Type, ...]) -> bool:
    """An array of at most one element stands for one of any length, if nothing but padding follows it."""
    is_last = _is_padding(following)
    if member.is_union:
        return is_last and any(_is_flexible(part, ()) for part in member.parts if part.kind == "array")
    return member.length == 0 or (is_last and member.length == 1)


def check_formed(memory: Memory, pointer: Value, *, must_stay: bool) -> None:
    """A compiler takes a pointer to stay within its object or just past it, unless a flag lets pointers wrap."""
    for leaf in leaves(pointer.provenance):
        if target := memory.object(leaf):
            slack = 0 if must_stay else _SLACK
            inside = build.at_most(build.plus(pointer.bits, slack), build.plus(target.size, 2 * slack))
            holds = build.implies(build.equal(pointer.provenance, leaf), inside)
            if must_stay:
                memory.recorder.check(holds, Fault.BOUNDS, "a pointer is formed outside its object", visible=FALSE)
            elif holds is not TRUE:
                memory.recorder.check(holds, Fault.UNSUPPORTED, "a pointer so far outside its object that it may wrap")


def confined(memory: Memory, pointer: Value, start: Value, size: Value, *, is_certain: bool) -> Value:
    """A constant pointer that may reach only this member of its global."""
    view = View(start.bits.value, start.bits.value + size.bits.value, is_member=True, is_certain=is_certain)
    return pointer._replace(provenance=memory.with_view(pointer.provenance, lambda _: view))


def _into_array(memory: Memory, provenance: Term, start: int, size: int) -> Term:
    def narrowed(view: View) -> View:
        is_known = view.end != ENDLESS or view.is_member
        if view.is_member or view.stride or (is_known and view.start <= start and start + size <= view.end):
            return view
        return view._replace(start=start, end=min(start + size, ENDLESS))

    return memory.with_view(provenance, narrowed)


def _into_member(memory: Memory, provenance: Term, offset: Term, size: int, struct: tuple[Term, int]) -> Term:
    """`struct` is the offset and size of the struct that has this array."""
    if offset.op == "const":

        def narrowed(view: View) -> View:
            start, end = offset.value, min(offset.value + size, ENDLESS)
            if view.is_member and view.is_certain and not view.stride:
                start, end = max(start, view.start), min(end, view.end)
            return View(start, end, True, restricts=view.restricts) if start < end else view

        return memory.with_view(provenance, narrowed)
    if offset.choices:
        return build.map_choices(offset, lambda leaf: _into_member(memory, provenance, leaf, size, struct))
    first, parts = build.linear_parts(offset)
    stride = 0
    for part, coefficient in parts.items():
        first += coefficient * min(part.choices or [0])
        stride = gcd(
            stride, to_signed(coefficient, 64) * gcd(*(n - min(part.choices or [0]) for n in part.choices or [1]))
        )
    regular = TRUE
    if (
        stride <= size
    ):  # A pointer that a loop moves shows no stride, but tends to be at a multiple of the struct's size.
        stride, first = struct[1], build.subtract(offset, struct[0]).value
        regular = build.is_(build.binary("urem", struct[0], const(stride, 64)), 0) if stride > size else FALSE
    phase = to_signed(first % (1 << 64), 64) % stride
    confined = memory.with_view(provenance, lambda view: view._replace(stride=stride, phase=phase, size=size))
    return build.ite(regular, confined, provenance)


def _out_of_member(memory: Memory, provenance: Term, offset: Term, struct: Type) -> Term:
    """A pointer to a member's array regains the whole object if it is used as the struct, as by `container_of`."""

    def widened(view: View) -> View:
        if view.stride and struct.size > view.size:
            return view._replace(stride=0, phase=0, size=0)
        if not view.is_certain and struct.size > view.end - view.start:
            return View(restricts=view.restricts)
        if view.is_member and offset.op == "const" and _has_array(struct, view.start - offset.value, view):
            return View(restricts=view.restricts) if struct.size > view.end - view.start else view
        return view

    return memory.with_view(provenance, widened)


def _has_array(type_: Type, offset: int, view: View) -> bool:
    if type_.kind == "array" or type_.is_union:
        return offset == 0 and type_.size == view.end - view.start
    members = zip(type_.offsets, type_.parts, strict=False)
    return any(0 <= offset - at < member.size and _has_array(member, offset - at, view) for at, member in members)
