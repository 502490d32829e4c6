"""Vote for the producers of blocks. It replaces all the wallet's votes."""

from collections.abc import Mapping
from typing import Annotated

from tronplan.actions.amounts import StepReading
from tronplan.actions.common import Label, Reference
from tronplan.actions.diagnosis import StepFailed
from tronplan.actions.staking import Staker, StakeStep, short_of_stake
from tronplan.errors import InputError
from tronplan.ledger.voting import MAX_PRODUCERS
from tronplan.model.base import Record
from tronplan.model.intent import MILLION, Asset
from tronplan.model.plan import Token
from tronplan.model.request import ReadWith, Request, integer, scaled
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_SUN, SUN_PER_TRX
from tronplan.tron.text import counted
from tronplan.tron.transaction import Operation

_COUNT = integer(1, MAX_SUN // SUN_PER_TRX)
_PERCENT = scaled(MILLION // 100, 1, MILLION)
_VOTES_SCHEMA = {"type": "object", "additionalProperties": {"type": ["integer", "string"]}}


class Ballot(Record):
    """A count of votes, or else a share of the voting power."""

    producer: Address
    count: int = 0
    millionths: int = 0

    def votes(self, power: int) -> int:
        return self.count or power * self.millionths // MILLION

    def __str__(self) -> str:
        share = f"{self.millionths * 100 / MILLION:g} % of the voting power"
        return f"{counted(self.count, 'vote') if self.count else share} for {self.producer}"


def _read_votes(value: object, reading: StepReading) -> tuple[Ballot, ...]:
    if not isinstance(value, Mapping) or not 0 < len(value) <= MAX_PRODUCERS:
        raise InputError(f'must map 1 to {MAX_PRODUCERS} producers to a count, or to a share such as "60%"')
    ballots = [_read_ballot(reading.context.names.address(name), given) for name, given in value.items()]
    if len({ballot.producer for ballot in ballots}) < len(ballots):
        raise InputError("names one producer twice")
    if sum(ballot.millionths for ballot in ballots) > MILLION:
        raise InputError("its shares add up to more than 100 %")
    return tuple(sorted(ballots, key=lambda ballot: ballot.producer))  # The same votes have the same hash.


def _read_ballot(producer: Address, given: object) -> Ballot:
    try:
        if isinstance(given, str) and given.strip().endswith("%"):
            return Ballot(producer=producer, millionths=_PERCENT(given.strip()[:-1].strip()))
        return Ballot(producer=producer, count=_COUNT(given))
    except InputError:
        raise InputError(f'{given!r:.60} for {producer} is neither a count nor a share such as "60%"') from None


class VoteRequest(Request):
    votes: Annotated[tuple[Ballot, ...], ReadWith(_read_votes, _VOTES_SCHEMA), 'By producer: {"T…": 500, "T…": "60%"}']
    reference: Reference = None
    label: Label = None


class Vote(StakeStep):
    request = VoteRequest

    action: str = "vote"
    votes: tuple[Ballot, ...]

    @property
    def commitment(self) -> str:
        return "replaces the wallet's votes"

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return f"cast {', '.join(map(str, self.votes))}"

    def operation(self, amount: int, staker: Staker) -> Operation:
        accounts = {ballot.producer: staker.state.account(ballot.producer) for ballot in self.votes}
        for producer, account in accounts.items():
            if not (account and account.is_producer):
                message = f"{producer} is no producer or candidate, so it cannot be voted for"
                raise StepFailed("INVALID_ADDRESS", message, "Check the address.")
        power = staker.account.voting_power_sun // SUN_PER_TRX
        counts = {ballot.producer: count for ballot in self.votes if (count := ballot.votes(power))}
        if not counts or sum(counts.values()) > power:
            asked = f"casts {counted(sum(counts.values()), 'vote')}" if counts else "its shares come to no vote"
            message = f"{asked}, and the wallet has {power:,}: one for each whole TRX that it has staked"
            raise short_of_stake(message, "Stake more in an earlier step, or cast fewer.")
        votes = [wire.VoteWitnessContract.Vote(vote_address=who, vote_count=n) for who, n in counts.items()]
        return wire.VoteWitnessContract(owner_address=staker.address, votes=votes)
