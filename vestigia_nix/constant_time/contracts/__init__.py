"""The instructions whose timing a CPU's maker promises not to depend on their data."""

from collections.abc import Callable
from typing import NamedTuple

from vestigia_nix.constant_time.contracts import arm, intel


class Contract(NamedTuple):
    name: str
    architecture: str
    source: str
    # Takes a mnemonic and its operands as capstone 5 prints them. What a table cannot place is outside.
    is_outside: Callable[[str, str], bool]


CONTRACTS = {
    contract.name: contract
    for contract in (
        Contract("arm-dit", "aarch64", "Arm A64 ISA XML, release 2026-03, second-hand", arm.is_outside),
        Contract("intel-doitm", "x86_64", "Intel document 768547, revision 2026-02-23, second-hand", intel.is_outside),
    )
}
