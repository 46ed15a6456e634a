#!/usr/bin/env python3
"""Compares `vestigia verify` with ProVerif, run on `vestigia export`: etc/with-debian bench/proverif.py PROVERIF

Exits 1 if the two contradict each other.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from pathlib import Path
from statistics import median
from typing import NamedTuple

from measure import CHECKOUT, heading, measure, row

sys.path.insert(0, str(CHECKOUT))
sys.path.insert(0, str(CHECKOUT / "tests/protocol"))

from random_protocols import random_protocol

from vestigia_nix.protocol.export.proverif import export
from vestigia_nix.protocol.verify import Options

SLOW = 0.5  # CPU seconds of ProVerif, above which a model counts for the comparison of speed.
TIMEOUT = 60  # Seconds for `verify`.
RECORDED, RECORDED_SEEDS = CHECKOUT / "tests/protocol/exported", 60
WORDS = {"0": "holds", "1": "attack", "?": "undecided"}


class Answer(NamedTuple):
    digits: str  # For each query, as in a result code.
    cpu: float


def ask_proverif(proverif, exported, file, seconds):
    file.write_text(exported)
    cost = measure("prlimit", f"--cpu={seconds}", proverif, file)
    if cost.status > 0:
        sys.exit(f"ProVerif refused the export:\n{cost.output[-2000:]}\n{exported}")
    # After an injective query, a second line may say that even the non-injective one is false.
    results = re.findall(r"(?m)^RESULT (?!\().*(?:\nRESULT \(even .*)?", cost.output)
    digits = "".join("1" if "is false." in each else "0" if "is true." in each else "?" for each in results)
    return Answer(digits.ljust(exported.count("==>"), "?"), cost.cpu)


def ask_vestigia(text, options, file):
    file.write_text(text)
    flags = [f"--peers={options.peers}", *(["--allow-replays"] if options.allow_replays else [])]
    cost = measure("vestigia", "verify", "--result-code", "--quiet", f"--timeout={TIMEOUT}", *flags, file)
    if cost.status not in (0, 1, 3) or not cost.output:
        sys.exit(f"vestigia gave no answer on:\n{text}")
    return Answer(cost.output.strip()[1::2], cost.cpu)


def options_of(seed):
    return Options(allow_replays=seed % 4 == 0, peers="fixed" if seed % 5 == 0 else "any")


def compare(proverif, seed, seconds):
    """ProVerif gets over twice our time, so that stopping it never hides a ratio below 2."""
    text, options = random_protocol(seed), options_of(seed)
    with tempfile.TemporaryDirectory() as folder:
        ours = ask_vestigia(text, options, Path(folder, "model.vp"))
        limit = max(seconds, ceil(2.2 * ours.cpu))
        theirs = ask_proverif(proverif, export(text, options), Path(folder, "model.pv"), limit)
    print(
        f"seed {seed}: vestigia {ours.digits} {ours.cpu:.2f} s, ProVerif {theirs.digits} {theirs.cpu:.2f} s",
        file=sys.stderr,
    )
    return ours, theirs


def record(proverif, seconds):
    """Renews what tests/protocol/test_export.py knows of ProVerif's answers."""
    answers = {"models": {}, "random": {}}
    for path in sorted(RECORDED.glob("*.vp")):
        exported = export(path.read_text(), Options())
        answers["models"][path.stem] = ask_proverif(proverif, exported, path.with_suffix(".pv"), seconds).digits
    with tempfile.NamedTemporaryFile(suffix=".pv") as file:
        for seed in range(RECORDED_SEEDS):
            exported = export(random_protocol(seed), Options(peers="fixed"))
            digits = ask_proverif(proverif, exported, Path(file.name), seconds).digits
            if digits.strip("?"):
                answers["random"][seed] = digits
    (RECORDED / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proverif", help="the path of ProVerif 2.05")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="how many random protocols")
    parser.add_argument("--seconds", type=int, default=2, help="of CPU, for ProVerif on each protocol")
    parser.add_argument("--jobs", type=int, default=2, help="how many protocols at a time")
    parser.add_argument("--record", action="store_true", help="only renew the answers that the tests keep")
    arguments = parser.parse_args()
    if arguments.record:
        record(arguments.proverif, arguments.seconds)
        return
    seeds = range(arguments.first, arguments.first + arguments.count)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        answers = list(pool.map(lambda seed: compare(arguments.proverif, seed, arguments.seconds), seeds))
    pairs = Counter(pair for ours, theirs in answers for pair in zip(ours.digits, theirs.digits, strict=True))
    times = [(ours.cpu, theirs.cpu) for ours, theirs in answers]
    print_tables(pairs, times)
    sys.exit(1 if pairs["0", "1"] or pairs["1", "0"] else 0)


def print_tables(pairs, times):
    heading("queries", *(f"ProVerif: {word}" for word in WORDS.values()))
    for ours, word in WORDS.items():
        row(f"vestigia: {word}", *(pairs[ours, theirs] for theirs in WORDS))
    heading("protocols", "count", "vestigia, CPU", "ProVerif, CPU", "median ratio", "least ratio", "ratios below 2")
    for name, chosen in (("all", times), (f"over {SLOW} s in ProVerif", [each for each in times if each[1] > SLOW])):
        if ratios := [theirs / ours for ours, theirs in chosen]:
            totals = [f"{sum(column):.0f} s" for column in zip(*chosen, strict=True)]
            below = sum(ratio < 2 for ratio in ratios)
            row(name, len(chosen), *totals, f"{median(ratios):.1f}", f"{min(ratios):.2f}", below)


if __name__ == "__main__":
    main()
