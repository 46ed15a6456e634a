"""python -m constant_time.sequences ARCHITECTURE COUNT [SEED]"""

import sys
import tempfile
from pathlib import Path

from constant_time.sequences import Grammar, run, smallest

_BATCH = 5000

architecture, count, seed = sys.argv[1], int(sys.argv[2]), int([*sys.argv, 1][3])
failures = changed = tainted = 0
with tempfile.TemporaryDirectory() as folder:
    for done in range(0, count, _BATCH):
        batch = Grammar(architecture).sequences(f"{seed} {done}", min(_BATCH, count - done))
        outcome = run(architecture, batch, Path(folder))
        failures += len(outcome.misses)
        changed += outcome.changed
        tainted += outcome.tainted
        if outcome.misses:
            for sequence, where in smallest(architecture, sorted(outcome.misses, key=len)[:30], Path(folder)).items():
                print(f"{sequence}: {where}")
        print(
            f"{done + len(batch)} sequences, {failures} lost a secret; {changed} bits changed, {tainted} tainted",
            flush=True,
        )
sys.exit(bool(failures))
