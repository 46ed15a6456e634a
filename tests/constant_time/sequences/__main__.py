"""python -m constant_time.sequences ARCHITECTURE precise|quick COUNT [SEED]"""

import sys
import tempfile
from pathlib import Path

from constant_time.sequences import Grammar, run, smallest

_BATCH = 5000

architecture, rules, count, seed = sys.argv[1], sys.argv[2], int(sys.argv[3]), int([*sys.argv, 1][4])
failures = changed = tainted = 0
with tempfile.TemporaryDirectory() as folder:
    for done in range(0, count, _BATCH):
        batch = Grammar(architecture, rules).sequences(f"{seed} {done}", min(_BATCH, count - done))
        outcome = run(architecture, batch, Path(folder), rules)
        failures += len(outcome.misses)
        changed += outcome.changed
        tainted += outcome.tainted
        if outcome.misses:
            shortest = sorted(outcome.misses, key=len)[:30]
            for sequence, where in smallest(architecture, shortest, Path(folder), rules).items():
                print(f"{sequence}: {where}")
        print(
            f"{done + len(batch)} sequences, {failures} lost a secret; {changed} bits changed, {tainted} tainted",
            flush=True,
        )
sys.exit(bool(failures))
