"""Votes for the producers of blocks, and the rewards that they earn."""

from dataclasses import replace

from tronplan.ledger.billing import Payer
from tronplan.ledger.outcome import invalid, valid_address
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.chain import DAY_MS, Receipt
from tronplan.tvm.faults import Unsupported

MAX_PRODUCERS = 30


def vote(payer: Payer, operation: wire.VoteWitnessContract) -> None:
    _require_power_from_stake(payer)
    if not operation.votes:
        raise invalid("VoteNumber must more than 0")
    if len(operation.votes) > MAX_PRODUCERS:
        raise invalid(f"VoteNumber more than maxVoteNumber {MAX_PRODUCERS}")
    votes = tuple((valid_address(v.vote_address, "Invalid vote address!"), v.vote_count) for v in operation.votes)
    accounts = [payer.world.account(producer) for producer, _ in votes]  # A fork so fetches them in one round.
    for (producer, count), account in zip(votes, accounts, strict=True):
        if count <= 0:
            raise invalid("vote count must be greater than 0")
        if account is None or not account.is_producer:
            raise invalid(f"{'Witness' if account else 'Account'}[{producer.hex()}] not exists")
    cast_sun, power_sun = sum(count for _, count in votes) * SUN_PER_TRX, payer.account.voting_power_sun
    if cast_sun > power_sun:
        raise invalid(f"The total number of votes[{cast_sun}] is greater than the tronPower[{power_sun}]")
    payer.world.accounts[payer.address] = replace(payer.account, votes=votes)


def trim(payer: Payer) -> None:
    """Votes that the stake no longer covers shrink in proportion. As in java-tron, the arithmetic is in doubles."""
    account = payer.account
    if account.votes:
        _require_power_from_stake(payer)
    total, power_sun = sum(count for _, count in account.votes), account.voting_power_sun
    if total * SUN_PER_TRX > power_sun:
        votes = ((producer, int(count / total * power_sun / SUN_PER_TRX)) for producer, count in account.votes)
        payer.world.accounts[payer.address] = replace(account, votes=tuple(each for each in votes if each[1]))


def claim(payer: Payer, receipt: Receipt) -> Receipt:
    world, account = payer.world, payer.account
    if payer.time_ms - account.claimed_ms < DAY_MS:
        raise invalid(f"The last withdraw time is {account.claimed_ms}, less than 24 hours")
    if not (reward_sun := world.reward_sun(payer.address)):
        raise invalid("witnessAccount does not have any reward")
    world.rewards[payer.address] = 0
    world.balances[payer.address] = payer.balance_sun + reward_sun
    world.accounts[payer.address] = replace(account, claimed_ms=payer.time_ms)
    return replace(receipt, paid_out_sun=reward_sun)


def _require_power_from_stake(payer: Payer) -> None:
    if payer.chain["getAllowNewResourceModel"]:
        raise Unsupported("this network counts votes by a stake of their own (getAllowNewResourceModel)")
