"""The linear equations that a table of samples satisfies, modulo a power of two as the machine computes."""

from collections.abc import Iterable, Sequence

from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import Term, const, to_signed

_LARGEST_COEFFICIENT = 1 << 16


def _twos(number: int) -> int:
    return (number & -number).bit_length() - 1


def _relations(rows: Iterable[Sequence[int]], columns: int, width: int) -> list[list[int]]:
    """Generators of the vectors whose product with each row is zero."""
    modulus = 1 << width
    basis = [[int(at == own) for at in range(columns)] for own in range(columns)]
    for row in rows:
        residues = [sum(map(int.__mul__, vector, row)) % modulus for vector in basis]
        if not any(residues):
            continue
        twos, pivot = min((_twos(residue), at) for at, residue in enumerate(residues) if residue)
        inverse, lead = pow(residues[pivot] >> twos, -1, modulus), basis[pivot]
        for at, residue in enumerate(residues):
            factor = (residue >> twos) * inverse if at != pivot else 1 - (modulus >> twos)
            if residue:
                basis[at] = [(mine - factor * theirs) % modulus for mine, theirs in zip(basis[at], lead, strict=True)]
        basis = [vector for vector in basis if any(vector)]
    return basis


def equations(columns: list[Term], rows: Iterable[Sequence[int]]) -> list[Term]:
    """Each tends to give a later column in terms of earlier ones. Those with odd-looking numbers are accidents."""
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
