"""LLVM's integer instructions and intrinsics, on integers and on pointers."""

from collections.abc import Callable

from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.pointers import check_formed
from vestigia_nix.law.encoding.summary import Fault
from vestigia_nix.law.encoding.values import DEAD, LOST, NO_PROVENANCE, Value, leaves, number, object_of, resized
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const, signed_range, to_signed


def wrapping(op: str, left: Term, right: Term) -> Term:
    if left.width == 1 and op not in ("and", "or", "xor"):
        raise Unsupported("arithmetic on one bit")
    if op in ("add", "sub"):
        return build.add(left, right) if op == "add" else build.subtract(left, right)
    return build.binary("b" + op if op in ("and", "or", "xor") else op, left, right)


def overflows(op: str, left: Term, right: Term, *, signed: bool) -> Term:
    """Whether the true result of add, sub or mul does not fit."""
    width = left.width
    least, most = (-(1 << (width - 1)), (1 << (width - 1)) - 1) if signed else (0, left.mask)
    ranges = [signed_range(term) if signed else (term.low, term.high) for term in (left, right)]
    corners = [a + b if op == "add" else a - b if op == "sub" else a * b for a in ranges[0] for b in ranges[1]]
    if least <= min(corners) and max(corners) <= most:
        return FALSE
    if left.op == "const" and op != "sub":
        left, right = right, left
    if right.op == "const":
        by = to_signed(right.value, width) if signed else right.value
        if op == "mul":
            low, high = (-(-least // by), most // by) if by > 0 else (-(-most // by), least // by)
        else:
            low, high = (least - by, most - by) if op == "add" else (least + by, most + by)
        too_low = build.less(left, const(max(low, least), width), signed=signed)
        return build.or_(too_low, build.less(const(min(high, most), width), left, signed=signed))
    result = wrapping(op, left, right)
    if op == "mul":
        exact = wrapping(op, *(build.resize(term, 2 * width, signed=signed) for term in (left, right)))
        return build.or_(
            *(
                build.less(*pair, signed=signed)
                for pair in ((exact, const(least, 2 * width)), (const(most, 2 * width), exact))
            )
        )
    falls = build.less(result, left, signed=signed) if op == "add" else build.less(left, result, signed=signed)
    return build.not_(build.equal(falls, build.less(right, const(0, width), signed=signed)))


def binary(memory: Memory, instruction: Instruction, left: Value, right: Value) -> Value:
    recorder, op = memory.recorder, instruction.op
    partly_set = (
        left.uninit_mask.high or right.uninit_mask.high
    ) and left.provenance is NO_PROVENANCE is right.provenance
    if partly_set and (uninit_mask := _uninit_mask_after(op, left, right)):
        return Value(wrapping(op, left.bits, right.bits), NO_PROVENANCE, uninit_mask)
    if op in ("and", "urem") and left.provenance is not NO_PROVENANCE and right.bits.op == "const":
        mask = right.bits.value - (op == "urem")
        if mask & (mask + 1) == 0 and _is_aligned(memory, left, mask + 1):  # A test of its alignment.
            return number(wrapping(op, recorder.defined(left).bits, right.bits))
        if op == "and" and mask >> (right.bits.width - 1):
            return masked(memory, left, right)
    if op in ("add", "sub") and left.provenance is not NO_PROVENANCE and left.bits.width == memory.pointer_bits:
        same = build.equal(object_of(left.provenance), object_of(right.provenance))
        if op == "sub" and right.provenance is not NO_PROVENANCE:
            recorder.check(build.and_(same, _is_tracked(left)), Fault.UNSUPPORTED, "the distance between two objects")
            return number(build.subtract(recorder.defined(left).bits, recorder.defined(right).bits))
        address = recorder.defined(left)._replace(bits=wrapping(op, left.bits, recorder.integer(right)))
        check_formed(memory, resized(address, 64, signed=True), must_stay=False)
        return address
    one, other = recorder.integer(left), recorder.integer(right)
    width = one.width
    # The sanitizer's own branches come first. These checks stand where a function or a flag has switched those off.
    if op in ("udiv", "urem", "sdiv", "srem"):
        recorder.check(build.nonzero(other), Fault.DIVISION, "a division by zero")
        if op[0] == "s":
            wraps = build.and_(build.is_(one, 1 << (width - 1)), build.is_(other, -1))
            recorder.check(build.not_(wraps), Fault.DIVISION, "a division overflows")
        if "exact" in instruction.flags:
            whole = build.is_(wrapping("srem", one, other), 0)
            recorder.check(whole, Fault.UNDEFINED, "two pointers lie a fraction of an element apart", visible=FALSE)
    elif op in ("shl", "lshr", "ashr"):
        recorder.check(build.at_most(other, const(width - 1, width)), Fault.SHIFT, "a shift by the width or more")
    elif "nsw" in instruction.flags and "nuw" not in instruction.flags:
        recorder.check(build.not_(overflows(op, one, other, signed=True)), Fault.OVERFLOW, "a signed overflow")
    return number(wrapping(op, one, other))


def _uninit_mask_after(op: str, left: Value, right: Value) -> Term | None:
    """The uninitialised bits after the masks and shifts that read or write a bit-field."""
    if op == "or":
        return build.binary("bor", left.uninit_mask, right.uninit_mask)
    fixed = right.bits.op == "const" and not right.uninit_mask.high
    if fixed and (op == "and" or (op in ("shl", "lshr", "ashr") and right.bits.value < right.bits.width)):
        return wrapping(op, left.uninit_mask, right.bits)
    return None


def _is_aligned(memory: Memory, pointer: Value, align: int) -> bool:
    """Whether the address agrees with the offset in its bits below this power of two."""
    targets = ((leaf, memory.object(leaf)) for leaf in leaves(pointer.provenance))
    return all(leaf is NO_PROVENANCE or (target and target.align >= align) for leaf, target in targets)


def masked(memory: Memory, pointer: Value, mask: Value) -> Value:
    """A pointer rounded down."""
    bits = build.resize(memory.recorder.integer(mask), pointer.bits.width, signed=True)
    if bits.op != "const" or not _is_aligned(memory, pointer, 1 << (bits.mask - bits.value).bit_length()):
        memory.recorder.integer(pointer)
    return memory.recorder.defined(pointer)._replace(bits=build.binary("band", pointer.bits, bits))


def cast(memory: Memory, instruction: Instruction, value: Value) -> Value:
    recorder, op, width = memory.recorder, instruction.op, instruction.type.bits
    if value.bits.width == width and (op != "ptrtoint" or width == memory.pointer_bits):
        return value
    if (op, memory.pointer_bits) in (("ptrtoint", width), ("inttoptr", value.bits.width)):
        return resized(value, width, signed=True)
    if value.provenance is not NO_PROVENANCE:
        recorder.integer(value)
    if op == "ptrtoint":
        value = resized(value, memory.pointer_bits)
    elif op == "trunc" and str(instruction.result).startswith("sh_prom"):
        # Clang 15 to 18 check a shift's count only after they have cut it to the width of what is shifted.
        fits = build.less(recorder.integer(value), const(width, value.bits.width))
        recorder.check(fits, Fault.SHIFT, "a shift by the width or more", visible=FALSE)
    return resized(value, width, signed=op == "sext")._replace(provenance=NO_PROVENANCE)


def _is_tracked(pointer: Value) -> Term:
    return build.not_(build.or_(build.equal(pointer.provenance, LOST), build.equal(pointer.provenance, DEAD)))


def compare(memory: Memory, predicate: str, left: Value, right: Value) -> Term:
    recorder = memory.recorder
    one, other = recorder.defined(left).bits, recorder.defined(right).bits
    same = (
        TRUE if left.provenance is NO_PROVENANCE is right.provenance else _same_object(memory, predicate, left, right)
    )
    if predicate in ("eq", "ne"):
        equal = build.and_(same, build.equal(one, other))
        return equal if predicate == "eq" else build.not_(equal)
    if predicate[1:] in ("gt", "le"):
        one, other = other, one
    pointers = build.nonzero(
        left.provenance
    )  # One just before its object has a negative offset, and the lower address.
    less = build.less(one, other, signed=predicate[0] == "s")
    less = less if pointers is FALSE else build.ite(pointers, build.less(one, other, signed=True), less)
    return less if predicate[2:] == "t" else build.not_(less)


def _same_object(memory: Memory, predicate: str, left: Value, right: Value) -> Term:
    """Also checks that the comparison's result does not depend on where objects happen to lie."""
    same = build.equal(object_of(left.provenance), object_of(right.provenance))
    whole = (
        TRUE
        if left.bits.width in (64, memory.pointer_bits)
        else build.and_(build.is_(left.provenance, 0), build.is_(right.provenance, 0))
    )
    settled = build.and_(same, _is_tracked(left))
    if predicate in ("eq", "ne"):
        nulls = [build.and_(build.is_(side.provenance, 0), build.is_(side.bits, 0)) for side in (left, right)]
        if (apart := build.or_(settled, *nulls)) is not TRUE:
            settled = build.or_(apart, build.and_(_is_inside(memory, left), _is_inside(memory, right)))
        else:
            settled = TRUE
    memory.recorder.check(
        build.and_(whole, settled), Fault.UNSUPPORTED, "a comparison that depends on objects' addresses"
    )
    return same


def _is_inside(memory: Memory, pointer: Value) -> Term:
    def inside(leaf: Term) -> Term:
        target = memory.object(leaf)
        content = target and memory.content(target)
        if not target or not content or target.kind == "constant":  # A linker may overlap equal constants.
            return TRUE if target and target.kind == "function" else FALSE
        return build.and_(content.live, build.less(pointer.bits, target.size))

    return build.or_(
        *(build.and_(build.equal(pointer.provenance, leaf), inside(leaf)) for leaf in leaves(pointer.provenance))
    )


def _bits(term: Term) -> list[Term]:
    return [build.extract(term, at, 1) for at in range(term.width)]


def _swap_bytes(term: Term) -> Term:
    result = build.extract(term, 0, 8)
    for at in range(8, term.width, 8):
        result = build.concat(result, build.extract(term, at, 8))
    return result


def _first_set(bits: list[Term]) -> Term:
    result = const(len(bits), len(bits))
    for at in reversed(range(len(bits))):
        result = build.ite(bits[at], const(at, len(bits)), result)
    return result


def _funnel(high: Term, low: Term, count: Term, *, left: bool) -> Term:
    width = const(high.width, high.width)
    count = build.binary("urem", count, width)
    up = count if left else build.subtract(width, count)
    return build.binary("bor", build.binary("shl", high, up), build.binary("lshr", low, build.subtract(width, up)))


INTRINSICS: dict[str, Callable[..., Term]] = {
    "bswap": _swap_bytes,
    "ctpop": lambda x: build.linear(x.width, [(build.resize(bit, x.width), 1) for bit in _bits(x)]),
    "ctlz": lambda x, _: _first_set(_bits(x)[::-1]),
    "cttz": lambda x, _: _first_set(_bits(x)),
    "bitreverse": lambda x: build.linear(
        x.width, [(build.resize(b, x.width), 1 << at) for at, b in enumerate(_bits(x)[::-1])]
    ),
    "fshl": lambda high, low, count: _funnel(high, low, count, left=True),
    "fshr": lambda high, low, count: _funnel(high, low, count, left=False),
    "abs": lambda x, _: build.ite(build.less(x, const(0, x.width), signed=True), build.times(x, -1), x),
    "smax": lambda x, y: build.ite(build.less(x, y, signed=True), y, x),
    "smin": lambda x, y: build.ite(build.less(x, y, signed=True), x, y),
    "umax": lambda x, y: build.ite(build.less(x, y), y, x),
    "umin": lambda x, y: build.ite(build.less(x, y), x, y),
    "expect": lambda x, *_: x,
}
