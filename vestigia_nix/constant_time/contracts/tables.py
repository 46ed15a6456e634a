"""Reads the lists of mnemonics beside this file."""

from functools import cache
from pathlib import Path


@cache
def table(name: str) -> frozenset[str]:
    lines = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(word.lower() for line in lines for word in line.partition("#")[0].split())
