"""The twelve fundamental interactive Noise patterns get the payload properties of the specification.

The grades are from section 7.7 of Trevor Perrin's "The Noise Protocol Framework", revision 34. Each grade is told from
its neighbours by a query that must be proved on one side and attacked on the other.
"""

import pytest
from protocol.deciding import report_of
from protocol.noise import PARTIES, noise_model

# For each payload in order, its source grade and its destination grade.
PATTERNS = {
    "NN": ("-> e  <- e, ee", "00 01 01"),
    "NK": ("<- s ... -> e, es  <- e, ee", "02 21 05"),
    "NX": ("-> e  <- e, ee, s, es", "00 21 05"),
    "XN": ("-> e  <- e, ee  -> s, se", "00 01 21 05"),
    "XK": ("<- s ... -> e, es  <- e, ee  -> s, se", "02 21 25 25"),
    "XX": ("-> e  <- e, ee, s, es  -> s, se", "00 21 25 25"),
    "KN": ("-> s ... -> e  <- e, ee, se", "00 03 21 05"),
    "KK": ("-> s <- s ... -> e, es, ss  <- e, ee, se", "12 24 25 25"),
    "KX": ("-> s ... -> e  <- e, ee, se, s, es", "00 23 25 25"),
    "IN": ("-> e, s  <- e, ee, se", "00 03 21 05"),
    "IK": ("<- s ... -> e, es, s, ss  <- e, ee, se", "12 24 25 25"),
    "IX": ("-> e, s  <- e, ee, se, s, es", "00 23 25 25"),
}


def holds(text, **options):
    code = report_of(text, **options).code
    assert "?" not in code, text
    return [digit == "0" for digit in code[1::2]]


@pytest.mark.parametrize("name", PATTERNS)
def test_source_grades(name):
    pattern, grades = PATTERNS[name]
    for number, (source, _) in enumerate(grades.split(), 1):
        # The model ends with this payload, since a later message may authenticate an earlier one.
        plain = noise_model(pattern, number, ["authentication? {last}"])
        compromised = noise_model(pattern, number, ["authentication? {last}"], stolen=[PARTIES[number % 2]])
        assert holds(plain, allow_replays=True) == [source != "0"], number
        assert holds(compromised, allow_replays=True) == [source == "2"], number
        assert holds(plain) == [source == "2"], number  # Only the recipient's ephemeral key stops a replay.


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("sender", PARTIES)
def test_destination_grades(name, sender):
    pattern, grades = PATTERNS[name]
    (recipient,) = set(PARTIES) - {sender}
    destinations = {number: grade[1] for number, grade in enumerate(grades.split(), 1) if PARTIES[number % 2] != sender}
    queries = [f"confidentiality? payload_{number}" for number in destinations]
    for threat, secret_at in (
        ({"attacker": "passive"}, "12345"),
        ({"attacker": "passive", "stolen_later": PARTIES}, "1345"),
        ({"stolen_later": [sender]}, "2345"),
        ({"stolen_later": PARTIES}, "45"),
        ({"stolen": [sender], "stolen_later": [recipient]}, "5"),
    ):
        text = noise_model(pattern, len(grades.split()), queries, **threat)
        assert holds(text) == [grade in secret_at for grade in destinations.values()], threat
