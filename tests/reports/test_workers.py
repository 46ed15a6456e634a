import subprocess
import sys

# The hook stretches the moment between a worker's birth and its own signal handlers, in which it is then stopped.
SCRIPT = """
import os, time
from vestigia_nix import tools
tools.own_this_process()
born = []
os.register_at_fork(before=lambda: born.append(1), after_in_child=lambda: time.sleep(5 * (len(born) - 1)))
results = tools.in_processes(abs, [-1, -2], workers=2)
print(next(results))
results.close()
"""


def test_a_worker_that_is_stopped_as_it_starts_says_nothing(checkout):
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=checkout, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("(0, 1)\n", "")
