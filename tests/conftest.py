import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

QUICK = (
    "constant_time/test_probe.py",
    "law/test_command.py",
    "protocol/test_language.py",
    "protocol/test_peers.py",
    "protocol/test_rules.py",
    "protocol/test_semantics.py",
    "reports/test_architecture.py",
    "reports/test_released.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.as_posix().endswith(QUICK):
            item.add_marker("quick")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def vestigia():
    """Runs the real command. Whatever a test asks of it, it must not crash."""

    def run(*arguments, **options):
        command = ["vestigia", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)
        assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run
