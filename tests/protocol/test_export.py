"""The export to ProVerif. It needs no ProVerif: `bench/proverif.py --record` keeps its answers in exported/."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from protocol.deciding import code_of, model
from protocol.random_protocols import random_protocol

from vestigia_nix.errors import Refused
from vestigia_nix.protocol.export.proverif import export
from vestigia_nix.protocol.verify import Options

RECORDED = Path(__file__).with_name("exported")
ANSWERS = json.loads((RECORDED / "answers.json").read_text())
CHALLENGE = RECORDED / "challenge.vp"
SEALED = model(
    " B[knows private b; gb = PUBKEY(b)]; B -> A: [gb]; A[generates m; c = PKE_ENC(gb, m)]; A -> B: c;"
    " B[d = PKE_DEC(b, c)]",
    "confidentiality? m; freshness? c; authentication? A -> B: c",
)


def run(*arguments):
    return subprocess.run(["vestigia", "export", *map(str, arguments)], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_proverif_gave_our_verdicts_on_this_very_export(name):
    text = (RECORDED / f"{name}.vp").read_text()
    assert export(text, Options()) == (RECORDED / f"{name}.pv").read_text()
    assert re.fullmatch(ANSWERS["models"][name].replace("?", "[01]"), code_of(text)[1::2])


def test_proverif_gave_our_verdicts_on_random_protocols():
    for seed, theirs in ANSWERS["random"].items():
        ours = code_of(random_protocol(int(seed)), peers="fixed", codes_only=True)[1::2]
        assert re.fullmatch(theirs.replace("?", "."), ours), seed


@pytest.mark.parametrize("seed", range(20))
def test_each_function_is_declared_once_and_applied_to_all_its_arguments(seed):
    text = random_protocol(seed)
    exported = re.sub(r"(?s)\(\*.*?\*\)", "", export(text, Options()))
    declared = re.findall(r"(?m)^(?:fun|event|table|let) ([\w']+)\(|^reduc .*\n +([\w']+)\(", exported)
    names = [one or other for one, other in declared]
    widths, stack = {}, []
    for name, mark in re.findall(r"([\w']*)([(),])", exported):
        if mark == "(":
            stack.append([name, 1])
        elif mark == "," and stack:
            stack[-1][1] += 1
        elif mark == ")":
            function, width = stack.pop()
            assert not function or widths.setdefault(function, width) == width, function
    assert not stack
    assert sorted(names) == sorted(widths.keys() - {"in", "out", "event", "attacker"})
    assert exported.count("==>") == text.partition("queries[")[2].count("?")


def test_the_options_change_the_question():
    default = export(SEALED, Options(), [3])
    assert "inj-event(" in default
    assert "PKE_ENC(PUBKEY(attacker_key), m)" in default
    assert "\n  !(new Session" in default
    assert "inj-event(" not in export(SEALED, Options(allow_replays=True), [3])
    assert "attacker_key" not in export(SEALED, Options(peers="fixed"), [3])
    bounded = export(SEALED, Options(sessions=3), [3])
    assert (bounded.count("new Session"), bounded.count("!")) == (3, 0)
    assert "(* 4. confidentiality? b *)" in export(SEALED, Options(auto_queries=True), [4])
    with pytest.raises(Refused, match="--depth"):
        export(SEALED, Options(depth=1), [3])


def test_a_weakness_does_not_wait_for_a_check():
    body = " A[generates m, n; c = CONCAT(m, n)]; A -> B: c; B[x, y = SPLIT(c)?; t = MAC[forgeable](x, y)]"
    aside = export(model(body, "confidentiality? t"), Options()).partition("((\n")[2].partition(") | (")[0]
    assert "let x = SPLIT(c) in" in aside
    assert "forgeable'MAC(x)" in aside


def test_output_waits_for_a_later_send_of_its_block_unless_a_check_fails():
    """Or the attacker could use the leak to deliver the tag before A has sent it, which no execution allows."""
    body = (
        " B[generates n]; B -> A: n; A[generates k; leaks k; _ = SPLIT(CONCAT(n, n))?; tag = HASH(k)]; A -> B: tag;"
        " B[h = HASH(tag)]"
    )
    process = export(model(body, "authentication? A -> B: tag"), Options()).partition("let Run'A")[2]
    assert re.findall(r"event Sent|out\(Network, \(k\)|else", process) == [
        "event Sent",
        "out(Network, (k)",
        "else",
        "out(Network, (k)",
    ]


@pytest.mark.parametrize(
    ("statements", "query", "message"),
    [
        ("knows password p", "confidentiality? p", "cannot express `knows password`"),
        ("generates p; h = HASH(p)", "freshness? p", "cannot express `freshness?`, query 1"),
        ("generates p, q; leaks p, q", "unlinkability? p, q", "cannot express `unlinkability?`"),
        ("generates p; s = THRESHOLD_SIGN(p, p, p, p)", "confidentiality? p", "cannot express THRESHOLD_SIGN"),
        ("generates p; a, b, c, d, e, f, h = THRESHOLD_SPLIT[2](p)", "confidentiality? p", "more than 6 shares"),
        ("generates p", "", "no queries"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(statements, query, message):
    with pytest.raises(Refused, match=re.escape(message)):
        export(model(f" A[{statements}]", query), Options())


def test_the_command_prints_the_export_or_says_what_to_leave_out(tmp_path):
    assert run("--to", "proverif", CHALLENGE).stdout == CHALLENGE.with_suffix(".pv").read_text()
    path = tmp_path / "sealed.vp"
    path.write_bytes(b"\xef\xbb\xbf" + SEALED.replace("\n", "\r\n").encode())
    refused = run("--to", "proverif", path)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "sealed.vp:11:2: ProVerif cannot express `freshness?`" in refused.stderr
    assert "pass --query 1 --query 3" in refused.stderr
    flags = ["--query=1", "--query=3", "--allow-replays", "--peers=fixed", "--sessions=2"]
    expected = export(SEALED, Options(2, allow_replays=True, peers="fixed"), [1, 3])
    assert run("--to", "proverif", *flags, path).stdout == expected
    assert "numbered from 1 to 3" in run("--to", "proverif", "--query=4", path).stderr
    assert run("--to", "tamarin", path).returncode == 2


def test_the_export_and_the_editors_services_need_only_the_standard_library():
    modules = "vestigia_nix.protocol.export.proverif, vestigia_nix.protocol.editor.lookup"
    subprocess.run([sys.executable, "-S", "-c", f"import {modules}"], cwd=RECORDED.parents[2], check=True)
