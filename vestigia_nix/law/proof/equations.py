"""The linear equations that a table of samples satisfies, modulo a power of two as the machine computes."""

from collections.abc import Iterable, Sequence

from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import Term, const, to_signed

_LARGEST_COEFFICIENT = 1 << 16


def _twos(number: int) -> int:
    return (number & -number).bit_length() - 1


def _eliminate(basis: list[list[int]], rows: list[Sequence[int]], modulus: int) -> list[list[int]] | None:
    """One step of Gaussian elimination on vectors, towards those whose product with each row is zero."""
    table = [[sum(map(int.__mul__, vector, row)) % modulus for vector in basis] for row in rows]
    entries = [
        (_twos(residue), at, line)
        for line, residues in enumerate(table)
        for at, residue in enumerate(residues)
        if residue
    ]
    if not entries:
        return None
    twos, pivot, line = min(entries)
    inverse, lead, reduced = pow(table[line][pivot] >> twos, -1, modulus), basis[pivot], []
    for at, (vector, residue) in enumerate(zip(basis, table[line], strict=True)):
        factor = (residue >> twos) * inverse if at != pivot else 1 - (modulus >> twos)
        reduced.append([(mine - factor * theirs) % modulus for mine, theirs in zip(vector, lead, strict=True)])
    return [vector for vector in reduced if any(vector)]


def _relations(rows: Iterable[Sequence[int]], columns: int, width: int) -> list[list[int]]:
    """One pass picks the few rows that matter. The next takes odd pivots first, which keeps the numbers small."""
    basis = units = [[int(at == own) for at in range(columns)] for own in range(columns)]
    telling = []
    for row in rows:
        if (reduced := _eliminate(basis, [row], 1 << width)) is not None:
            basis = reduced
            telling.append(row)
    basis = units
    while (reduced := _eliminate(basis, telling, 1 << width)) is not None:
        basis = reduced
    congruences = [vector for vector in basis if not any(number & 1 for number in vector)]
    return [vector if vector in congruences else _shortened(vector, congruences, width) for vector in basis]


def _shortened(vector: list[int], congruences: list[list[int]], width: int) -> list[int]:
    """If some column is always a multiple of 1024, say, its coefficient may be off by any multiple of 2^22."""

    def size(numbers: list[int]) -> int:
        return sum(abs(to_signed(number, width)) for number in numbers[1:])

    for congruence in congruences:
        for at in (at for at, number in enumerate(congruence) if at and number):
            twos = _twos(congruence[at])
            times = (vector[at] + (1 << twos - 1) >> twos) * pow(congruence[at] >> twos, -1, 1 << width)
            shorter = [(mine - times * theirs) % (1 << width) for mine, theirs in zip(vector, congruence, strict=True)]
            vector = min(vector, shorter, key=size)
    return vector


def equations(columns: list[Term], rows: Iterable[Sequence[int]]) -> list[Term]:
    """The equations among the columns. One with very large factors is taken for a coincidence, and left out."""
    width, found = columns[0].width, []
    for relation in _relations(((1, *row) for row in rows), len(columns) + 1, width):
        if not any(relation[1:]):
            continue
        spare = min(_twos(number) for number in relation if number)
        bits = width - spare
        scaled = ([to_signed((n >> spare) * odd % (1 << bits), bits) for n in relation] for odd in range(1, 26, 2))
        constant, *vector = min(scaled, key=lambda numbers: sum(map(abs, numbers[1:])))
        if max(map(abs, vector)) > _LARGEST_COEFFICIENT or (spare and (bits > 12 or sum(map(bool, vector)) > 3)):
            continue
        total = build.linear(width, zip(columns, vector, strict=True), constant)
        found.append(build.is_(build.binary("band", total, const((1 << bits) - 1, width)), 0))
    return found
