"""The list of a harness's instructions that are outside a contract, for reading and for reuse."""

from pathlib import Path

import orjson

from vestigia_nix import files, outputs
from vestigia_nix.constant_time.binary.disassembly import sweep
from vestigia_nix.constant_time.binary.elf import Elf
from vestigia_nix.constant_time.binary.symbols import symbols_of
from vestigia_nix.constant_time.differential.contract_server import INSIDE, ContractServer
from vestigia_nix.constant_time.differential.execution import Settings
from vestigia_nix.constant_time.differential.record import record
from vestigia_nix.constant_time.harness import Harness
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import Refused, ToolFailure
from vestigia_nix.report.encoding import json_bytes

SCHEMA = "vestigia/watch-v1"


def _outside_in(elf: Elf, server: ContractServer) -> list[dict[str, str | None]]:
    rows, symbols = [], symbols_of(elf.path)
    answers: dict[bytes, str] = {}
    for address, size, mnemonic, operands in sweep(elf):
        if mnemonic != ".byte" and server.contract.is_outside(mnemonic, operands):
            code = elf.code_at(address, size)
            if code not in answers:
                answers[code] = server.answer(code, mnemonic, operands)
            place = {"object": elf.path.name, "offset": hex(address), "symbol": symbols.enclosing(address)}
            rows.append(
                place | {"instruction": f"{mnemonic} {operands}".strip(), "code": code.hex(), "inputs": answers[code]}
            )
    return rows


def write_watch(harness: Harness, server: ContractServer, settings: Settings, deadline: Deadline, out: Path) -> int:
    """Returns how many there are. The harness is run only to learn which libraries it loads."""
    header = record(harness, settings, deadline).dump.header
    if not header.mappings:
        raise ToolFailure(header.reasons[0].message)
    paths = sorted({mapping.path for mapping in header.mappings if mapping.path} | {header.program})
    rows = [row for path in paths for row in _outside_in(Elf(Path(path)), server)]
    content = {
        "schema": SCHEMA,
        "contract": server.contract.name,
        "source": server.contract.source,
        "instructions": rows,
    }
    outputs.write(out, json_bytes(content))
    return len(rows)


def read_watch(path: Path, contract: str | None, architecture: str) -> ContractServer:
    """A server that starts from the file. What the file lacks is still judged, so a stale one hides nothing."""
    try:
        content = orjson.loads(files.read_text(path, limit=1 << 30))
        schema, name = content["schema"], str(content["contract"])
        known = {bytes.fromhex(row["code"]): row["inputs"].split()[0] for row in content["instructions"]}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Refused(f"{path} is not a watch file; `vestigia watch` makes one") from None
    if schema != SCHEMA:
        raise Refused(f"{path} has the format {schema}, not {SCHEMA}")
    if contract not in (None, name):
        raise Refused(f"{path} is for the contract {name}, not {contract}")
    return ContractServer(name, architecture, {code: inputs for code, inputs in known.items() if inputs != INSIDE})
