"""The calls and events of a TRC-20 token."""

from collections.abc import Iterable, Iterator

from tronplan.tron.abi import selector, words
from tronplan.tron.address import Address
from tronplan.tron.chain import Log
from tronplan.tron.crypto import keccak


def event_id(signature: str) -> int:
    return int.from_bytes(keccak(signature.encode()))


TRANSFER_EVENT = event_id("Transfer(address,address,uint256)")
APPROVAL_EVENT = event_id("Approval(address,address,uint256)")

DECIMALS = selector("decimals()")
BALANCE_OF = selector("balanceOf(address)")
TRANSFER = selector("transfer(address,uint256)")
TRANSFER_FROM = selector("transferFrom(address,address,uint256)")
IS_BLACKLISTED = selector("isBlackListed(address)")


def transfer(to: Address, amount: int) -> bytes:
    return TRANSFER + words(to.word, amount)


def approve(spender: Address, amount: int) -> bytes:
    return selector("approve(address,uint256)") + words(spender.word, amount)


def balance_of(holder: Address) -> bytes:
    return BALANCE_OF + words(holder.word)


def allowance(owner: Address, spender: Address) -> bytes:
    return selector("allowance(address,address)") + words(owner.word, spender.word)


def events(logs: Iterable[Log], event: int) -> Iterator[tuple[Address, Address, Address, int]]:
    """The token, the two parties and the amount of each Transfer or Approval."""
    for log in logs:
        if len(log.topics) == 3 and log.topics[0] == event and len(log.data) == 32:
            first, second = Address.from_word(log.topics[1]), Address.from_word(log.topics[2])
            yield log.address, first, second, int.from_bytes(log.data)


def received(logs: Iterable[Log], holder: Address) -> dict[str, int]:
    """What `holder` gained of each token, by the token's address."""
    gains: dict[str, int] = {}
    for token, source, target, amount in events(logs, TRANSFER_EVENT):
        gains[str(token)] = gains.get(str(token), 0) + amount * ((target == holder) - (source == holder))
    return {token: gain for token, gain in gains.items() if gain > 0}
