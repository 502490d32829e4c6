"""All that an account holds, and who may spend it.

A node can list neither, so each token and spender that we know of is asked. On a fork, that takes a few batches.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import Annotated, Any, TypeVar

from pydantic import TypeAdapter

from tronplan.errors import InputError
from tronplan.ledger.accounts import Account
from tronplan.model.clock import DAY_MS, moment
from tronplan.model.reads import Allowance, Allowances, CastVotes, Holding, PendingUnstake, Portfolio, ResourceStake
from tronplan.model.request import Reading, ReadWith
from tronplan.node import decode
from tronplan.node.fork import Fork, ReadLimit
from tronplan.node.transport import EndpointMissing
from tronplan.operations.operation import Caller, Lookup, operation
from tronplan.operations.reads import AccountRequest, heading, resources
from tronplan.operations.service import Service
from tronplan.policy.policy import VAST_ALLOWANCE
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.view import MAX_VIEW_READS, ForkView
from tronplan.tron import abi, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.text import counted
from tronplan.tron.transaction import RESOURCES

MAX_LISTED = 20
LAST_DATE_SECONDS = 2**37  # A later expiry stands for "never", and is no date.

K = TypeVar("K")
T = TypeVar("T")
_PERMIT2_ALLOWANCE = abi.selector("allowance(address,address,address)")


def _addresses(value: object, reading: Reading[Lookup]) -> list[Address]:
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or len(values) > MAX_LISTED:
        raise InputError(f"must be a list of at most {MAX_LISTED} addresses")
    return [reading.context.names.contract(each) for each in values]


Addresses = Annotated[list[Address], ReadWith(_addresses, TypeAdapter(list[str]).json_schema)]


class PortfolioRequest(AccountRequest):
    tokens: Annotated[Addresses, "More to check"] = []


@operation("Read all balances", "anyone", lane="simulation")
async def get_portfolio(service: Service, request: PortfolioRequest, caller: Caller) -> Portfolio:
    """Use to see what an address holds: TRX, stake, votes, rewards, energy and every known token."""
    runtime, owner = service.runtime, request.address
    recorded = [token for token, _ in await _recorded(runtime, owner, caller)]
    named = [*runtime.names.tokens.values(), *request.tokens]
    tokens = list(dict.fromkeys([*named, *recorded]))

    def holding(view: ForkView, address: Address) -> Holding | None:
        held, token = view.balance(str(address)), view.token(str(address))
        if held is None:
            return None
        return Holding(token=str(address), **dict(token), balance=token.number(held), balance_base_units=str(held))

    trx, stake, found = await asyncio.gather(
        resources(runtime, owner), _stake(runtime, owner), _ask_each(runtime, owner, tokens, tokens, holding)
    )
    silent = [runtime.names.symbol(str(token)) for token in dict.fromkeys(named) if not found[token]]
    message = f"Checked {counted(len(tokens), 'token')}. It may hold others: give their addresses to check them."
    return Portfolio(
        **dict(trx),
        **stake,
        tokens=[each for token, each in found.items() if each and (token in named or each.balance_base_units != "0")],
        message=message + (f" These gave no balance: {', '.join(silent)}." if silent else ""),
    )


async def _stake(runtime: Runtime, owner: Address) -> dict[str, Any]:
    async def reward_sun() -> int | None:
        with suppress(EndpointMissing):
            return await runtime.node.reward_sun(owner)
        return None

    record, head, rewards_sun = await asyncio.gather(runtime.node.account(owner), runtime.node.head(), reward_sun())
    account = decode.account(record, head.time_ms) or Account()
    next_claim_ms = account.claimed_ms + DAY_MS
    return {
        "staked_sun": account.voting_power_sun,
        "stake": [
            ResourceStake(
                resource_type=resource,
                staked_sun=meter.owned_stake_sun,
                delegated_out_sun=meter.delegated_out_sun + meter.legacy_delegated_out_sun,
                delegated_in_sun=meter.delegated_in_sun,
            )
            for resource in RESOURCES
            if (meter := account.meter(resource)).owned_stake_sun or meter.delegated_in_sun
        ],
        "unstaking_sun": sum(each.amount_sun for each in account.unstaking),
        "withdrawable_sun": account.withdrawable_sun(head.time_ms),
        "unstaking": [
            PendingUnstake(
                resource_type=each.resource,
                amount_sun=each.amount_sun,
                ends_at=moment(each.ends_ms),
                withdrawable=each.ends_ms <= head.time_ms,
            )
            for each in account.unstaking
        ],
        "voting_power": account.voting_power_sun // SUN_PER_TRX,
        "votes": [CastVotes(producer=str(producer), count=count) for producer, count in account.votes],
        "rewards_sun": rewards_sun,
        "next_claim_at": moment(next_claim_ms) if next_claim_ms > head.time_ms else None,
    }


class AllowancesRequest(PortfolioRequest):
    spenders: Annotated[Addresses, "More to check"] = []


@operation("List allowances", "anyone", lane="simulation")
async def get_allowances(service: Service, request: AllowancesRequest, caller: Caller) -> Allowances:
    """Use to see who may spend an address's tokens. To revoke, give each one's `revoke` step to execute_intent."""
    runtime, owner = service.runtime, request.address
    recorded, known = await _recorded(runtime, owner, caller), runtime.names.spender_names
    trusted = runtime.policy.settings.allowed_contracts if runtime.policy.settings and caller.is_operator else None
    tokens = list(dict.fromkeys([*runtime.names.tokens.values(), *request.tokens, *(token for token, _ in recorded)]))
    contacts = {address: name for name, address in runtime.for_caller(caller.is_operator).names.contacts.items()}
    usual = [*known, *request.spenders, *(trusted or ())]
    pairs = dict.fromkeys([*product(tokens, usual), *((token, spender) for token, spender in recorded if spender)])

    def allowances(view: ForkView, pair: tuple[Address, Address]) -> list[Allowance]:
        return list(_allowances(view, *pair, known.get(pair[1]) or contacts.get(pair[1])))

    found = await _ask_each(runtime, owner, tokens, pairs, allowances)
    checked = f"{counted(len({spender for _, spender in pairs}), 'spender')} of {counted(len(tokens), 'token')}"
    return Allowances(
        **heading(runtime),
        address=str(owner),
        allowances=[allowance for each in found.values() for allowance in each or ()],
        message=f"Checked {checked} that are known or in our records. Others may exist, since a node cannot list them: "
        "give their addresses to check them.",
    )


def _allowances(view: ForkView, token: Address, spender: Address, name: str | None) -> Iterator[Allowance]:
    """The token's own, and the one inside Permit2."""

    def allowance(amount: int, action: str, params: dict[str, Any], **more: Any) -> Allowance:
        unit, is_vast = view.token(str(token)), amount >= VAST_ALLOWANCE
        return Allowance(
            token=str(token),
            symbol=unit.symbol,
            spender=str(spender),
            spender_name=name,
            amount="unlimited" if is_vast else str(amount),
            amount_text=f"unlimited {unit.symbol}" if is_vast else unit.text(amount),
            revoke={"action": action, "params": params},
            **more,
        )

    if amount := view.number(token, trc20.allowance(view.sender, spender)):
        yield allowance(amount, "approve", {"token_address": str(token), "spender": str(spender), "amount": "0"})
    if (permit2 := view.names.routers.permit2) and spender != permit2:
        reply = view.call(permit2, _PERMIT2_ALLOWANCE + abi.words(view.sender.word, token.word, spender.word)) or b""
        amount, expiry_seconds = abi.word_at(reply, 0), abi.word_at(reply, 1)
        if amount and expiry_seconds * 1_000 >= view.time_ms:
            params = {
                "contract_address": str(permit2),
                "function_selector": "approve(address,address,uint160,uint48)",
                "parameters": [str(token), str(spender), 0, 0],
            }
            expires_at = moment(expiry_seconds * 1_000) if expiry_seconds < LAST_DATE_SECONDS else None
            yield allowance(amount, "call_contract", params, via=str(permit2), expires_at=expires_at)


async def _recorded(runtime: Runtime, owner: Address, caller: Caller) -> list[tuple[Address, Address | None]]:
    """Our records are the operator's alone."""
    return await runtime.store.wallet_tokens.of(await runtime.chain_id(), owner) if caller.is_operator else []


async def _ask_each(
    runtime: Runtime, owner: Address, tokens: list[Address], subjects: Iterable[K], ask: Callable[[ForkView, K], T]
) -> dict[K, T | None]:
    """None where a contract reads too much to be an honest one."""
    fork = await Fork.open(runtime.node, runtime.cache, None, tokens)

    def ask_all() -> dict[K, T | None]:
        view, answers = ForkView(fork, fork, fork.head, owner, runtime.names), dict.fromkeys(subjects)
        for subject in answers:
            with suppress(ReadLimit), fork.recording(MAX_VIEW_READS):
                answers[subject] = ask(view, subject)
        return answers

    return await fork.evaluate(ask_all)
