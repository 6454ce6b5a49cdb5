# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The rules of --fault, and the report of those that never fired."""

import re
import shlex
from dataclasses import dataclass

from .errors import WrongUsage
from .guest import Guest, on_each

LISTED = re.compile(r"^\d+: fired (\d+) of (\d+): (.*)", re.MULTILINE)


@dataclass(frozen=True)
class Rule:
    node: int | None  # or all that have our driver
    text: str


def rule(argument: str) -> Rule:
    """As it is typed: `node2: packet drop`. The driver judges what follows the colon."""
    if prefixed := re.fullmatch(r"\s*node(\d+)\s*:(.*)", argument, re.DOTALL):
        return Rule(int(prefixed[1]), prefixed[2])
    return Rule(None, argument)


def set_rules(guests: list[Guest], rules: list[Rule], seed: int) -> None:
    """Even with no rule, rxepp-fault gives the device its seed."""
    def set_on(guest: Guest) -> None:
        lines = "\n".join(each.text for each in rules if each.node in (None, guest.node))
        result = guest.run(f"RXEPP_SEED={seed} NODE={guest.node} "
                           f"/usr/local/bin/rxepp-fault add {shlex.quote(lines)}", check=False)
        if result.status:
            raise WrongUsage(f"--fault: {result.stderr.removeprefix('rxepp-fault: ').strip()}")

    on_each([guest for guest in guests if guest.driver == "ours"], set_on)


def never_fired(guests: list[Guest]) -> list[str]:
    """A rule that several nodes have counts as one. So do those that were cleared."""
    counts: dict[str, tuple[int, int]] = {}
    for listing in on_each([guest for guest in guests if guest.driver == "ours"],
                           lambda guest: guest.run("/usr/local/bin/rxepp-fault history").stdout):
        for fired, matched, text in LISTED.findall(listing):
            text = re.sub(r" seed=\d+$", "", text)
            before = counts.get(text, (0, 0))
            counts[text] = before[0] + int(fired), before[1] + int(matched)
    return [f"the rule `{text}` never fired; it matched {matched} times"
            for text, (fired, matched) in counts.items() if not fired]
