"""The report shows single meanings out of order, so each must stand alone."""

import re

import pytest
from helpers import KIT

MEANINGS = re.findall(r"^\| `(.+?)` \| (.+) \|$", (KIT / "docs/features.md").read_text(), re.MULTILINE)
FAULTS = {
    "opens with a pronoun": r"^(Its?|That|Those|These|They|Their|Such|The same)\b",
    "points at another line": (
        r"\b([Tt]hose|them|the same|that (of|in|action|agreement|appeal|difference|distance|id|list|mean|\w+ score))\b"
    ),
    "has an 'it' before naming a subject": r"^(?:(?!\b(?:item|session|user|list|query)\b).)*\bits?\b",
    "uses shorthand": r"1/p\b|\b(ledger|touched|appeal|lateness)\b",
    "is told by another feature's name": r"\b(global|item|user|times|price|property|platform|neighbour)_\w+",
}


def test_the_page_lists_several_hundred_meanings():
    assert len(MEANINGS) > 400


@pytest.mark.parametrize("fault", FAULTS)
def test_every_meaning_stands_alone(fault):
    assert [f"{name}: {meaning}" for name, meaning in MEANINGS if re.search(FAULTS[fault], meaning)] == []
