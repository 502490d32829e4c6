"""Addresses that were made to pass for another. Wallets show only an address's ends, so those are forged."""

from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile
from operator import eq

ENDING_LENGTH = 3
# How many characters after the T must agree, at both ends together. By chance 7 agree somewhere in about one list of
# 10,000 payees in 3,000. Among few addresses 6 are as rare.
ALIKE_LENGTH = 7
ALIKE_LENGTH_AMONG_FEW = 6
FEW_PAIRS = 30
ALIKE_LENGTH_IN_ANY_CASE = 8


def ending(address: str) -> str:
    """What two addresses must share to be compared at all."""
    return address[-ENDING_LENGTH:].lower()


def lookalikes(addresses: Collection[str], others: Collection[str]) -> dict[str, str]:
    """Those of `addresses` that look like a different one of them or of `others`, each with that one."""
    groups = defaultdict(list)
    for address in dict.fromkeys([*others, *addresses]):
        groups[ending(address)].append(address)
    pair_count = sum(len(groups[ending(address)]) - 1 for address in addresses)
    needed = ALIKE_LENGTH_AMONG_FEW if pair_count <= FEW_PAIRS else ALIKE_LENGTH

    def is_alike(one: str, other: str) -> bool:
        return _agreeing(one, other) >= needed or _agreeing(one.lower(), other.lower()) >= ALIKE_LENGTH_IN_ANY_CASE

    found = {}
    for address in addresses:
        if twin := next((o for o in groups[ending(address)] if o != address and is_alike(address, o)), None):
            found[address] = twin
    return found


def _agreeing(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one[1:], other[1:]))) + sum(takewhile(bool, map(eq, one[::-1], other[::-1])))
