"""Rentals that our own transactions make, and undo when the run is over: from the user's stake, or from JustLend.

The rental is stored before anything is signed, and it and the signed loan are all that the return needs.
"""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import takewhile

from tronplan.engine import checks, outbox
from tronplan.engine.credit import closed
from tronplan.engine.delegations import read_limit
from tronplan.engine.outbox import Draft
from tronplan.engine.progress import Progress, succeeded
from tronplan.engine.wave import Wave, most_in_flight
from tronplan.errors import Refused
from tronplan.ledger.billing import Payer
from tronplan.ledger.outcome import Rejected
from tronplan.ledger.world import World
from tronplan.market import justlend
from tronplan.market.provider import ProviderError
from tronplan.model.market import Deposit, OrderReply
from tronplan.model.plan import Forecast
from tronplan.model.run import Bill, Purpose, Rental
from tronplan.node.api import Call, DryRun, Node
from tronplan.node.fork import Fork
from tronplan.runtime.runtime import Runtime
from tronplan.simulation import loans
from tronplan.simulation.lending import stake_to_lend
from tronplan.simulation.loans import StakeLoan
from tronplan.tron import transaction, wire_pb2
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, trx_text
from tronplan.tron.reverts import explain_revert
from tronplan.tron.text import quoted
from tronplan.tron.transaction import Operation, Transaction

_Call = tuple[Operation, Forecast | None]  # The forecast gives only its fee limit.


def together(progress: Progress, rentals: Sequence[Rental]) -> list[Rental]:
    """The first of these loans, and in a sponsored run all that have its staker."""
    return [each for each in rentals if each.staker == rentals[0].staker][: None if progress.is_sponsored else 1]


async def lend(runtime: Runtime, progress: Progress, rentals: Sequence[Rental], *, is_wanted: bool) -> None:
    """Sign them, or else close them. Nothing is in flight, so one that was signed has landed or is dead."""
    unsigned, cause = [each for each in rentals if not progress.latest(each.number, "delegate")], None
    if unsigned and is_wanted:
        wallet = runtime.wallet(_key_id(progress, unsigned[0]))
        try:
            if deposit := unsigned[0].purchase.deposit:
                calls = [await _rent(runtime, progress, unsigned[0], deposit)]
            else:
                calls = await _delegations(runtime.node, wallet.address, unsigned)
        except ProviderError as error:
            cause = error.message
        else:
            await _post(runtime, progress, "delegate", unsigned, calls)
            return
    await checks.release_sponsor(runtime, progress)
    await runtime.store.rentals.update(
        progress.run, progress.plan.chain_id, [_closed(progress, r, cause) for r in rentals]
    )


def _closed(progress: Progress, rental: Rental, cause: str | None) -> Rental:
    attempt = progress.latest(rental.number, "delegate")
    outcome = attempt.fate.outcome if attempt else None
    if attempt and outcome and succeeded(attempt):
        return closed(rental, {attempt.txid.hex(): rental.purchase.amount}, outcome.block)
    if attempt:
        cause = outcome.failure.message if outcome and outcome.failure else attempt.fate.refusal_message
    reply = OrderReply(state="refused", message=cause or "the delegation was not made")
    bill = Bill(cost_sun=outcome.burn_sun if outcome else 0, is_final=attempt is None) if rental.share else None
    return rental.model_copy(update={"state": "refused", "reply": reply, "bill": bill})


async def take_back(runtime: Runtime, progress: Progress) -> None:
    rentals = together(progress, progress.loans_out)[: most_in_flight(runtime)]
    if deposit := rentals[0].purchase.deposit:
        calls = [await _return(runtime, progress, deposit)]
    else:
        calls = [(as_signed(progress, rental).operation(back=True), None) for rental in rentals]
    await _post(runtime, progress, "undelegate", rentals, calls)


async def _post(
    runtime: Runtime, progress: Progress, purpose: Purpose, rentals: Sequence[Rental], calls: Sequence[_Call]
) -> None:
    wallet = runtime.wallet(_key_id(progress, rentals[0]))
    if progress.is_sponsored and wallet.address == progress.plan.intent.sender:
        await checks.require_sponsor(runtime, progress)
    pairs = zip(rentals, calls, strict=False)
    await outbox.post(runtime, wallet, [Draft(progress, purpose, r.number, call, None, f) for r, (call, f) in pairs])


def stake_out(wave: Wave) -> Iterator[StakeLoan]:
    return (as_signed(progress, rental) for progress in wave for rental in progress.loans_out if rental.staker)


def _key_id(progress: Progress, rental: Rental) -> str:
    return rental.staker_key_id if rental.staker else progress.plan.intent.key_id


async def _delegations(node: Node, staker: Address, rentals: Sequence[Rental]) -> list[_Call]:
    """Of the first of them, as far as the stake reaches. Raises ProviderError."""
    resource, calls = rentals[0].purchase.resource, list[_Call]()
    free_sun, (_, pool) = await asyncio.gather(
        node.delegatable_sun(staker, resource), read_limit(node, staker, resource)
    )
    for purchase in takewhile(lambda each: each.resource == resource, (rental.purchase for rental in rentals)):
        if (stake_sun := stake_to_lend(purchase.amount, pool, free_sun)) < SUN_PER_TRX:
            break
        free_sun -= stake_sun
        calls.append((transaction.delegate(staker, purchase.receiver, resource, stake_sun), None))
    if not calls:
        raise ProviderError(f"{staker} has no stake left for {resource} that is free to delegate")
    return calls


def as_signed(progress: Progress, rental: Rental) -> StakeLoan:
    attempt, purchase = progress.latest(rental.number, "delegate"), rental.purchase
    assert attempt is not None
    sent = Transaction.decode(attempt.signed)
    assert isinstance(sent.operation, wire_pb2.DelegateResourceContract)
    permission_id = sent.raw.contract[0].Permission_id
    terms = purchase.receiver, purchase.resource, sent.operation.balance
    return StakeLoan(sent.owner, permission_id, *terms, signature_count=len(sent.signatures))


async def _rent(runtime: Runtime, progress: Progress, rental: Rental, deposit: Deposit) -> _Call:
    """Minutes may have passed since it was chosen, so all is asked again. Raises ProviderError."""
    purchase, market = rental.purchase, runtime.market.providers.get(rental.purchase.provider)
    if not isinstance(market, justlend.JustLend) or market.contract != deposit.contract:
        raise ProviderError("it has been switched off")
    wallet, stake_sun = purchase.receiver, deposit.stake_sun
    operation = justlend.rent(deposit.contract, wallet, stake_sun, deposit.sun)
    terms, fork, trial = await asyncio.gather(
        market.terms(wallet, stake_sun), _fork(runtime, progress, deposit), _try(runtime.node, operation)
    )
    if terms.position_sun:
        raise ProviderError("the wallet has a rental there already, with which this one would merge")
    charge_sun, most_sun = terms.full_charge_sun(stake_sun, deposit.held_seconds), rental.request.max_total_sun
    safe_seconds = max(purchase.duration_seconds, deposit.held_seconds) + justlend.SPARE_SECONDS // 2
    is_thin = terms.deposit_sun(stake_sun, safe_seconds) > deposit.sun
    if is_thin or purchase.total_sun + charge_sun - deposit.full_charge_sun > most_sun:
        raise ProviderError("its rate has risen since it was chosen")
    fees_sun = await fork.evaluate(
        lambda: sum(loans.call_fees_sun(World(fork), fork.head, fork.chain, wallet, deposit.contract, terms))
    )
    if charge_sun + fees_sun > most_sun:  # As when its owner has run out of the energy with which it pays for them.
        raise ProviderError(f"its two calls would now burn {trx_text(fees_sun)}, more than when it was chosen")
    if trial.outcome in ("revert", "failed"):
        reason = explain_revert(trial.output) if trial.outcome == "revert" else quoted(trial.message)
        raise ProviderError(f"the node's dry run of the rent fails ({reason})")
    if trial.energy > justlend.LIMIT_ENERGY:
        raise ProviderError(f"a rent now takes {trial.energy:,} energy, so its return may not fit its fee limit")

    def can_pay() -> bool:
        world = World(fork)
        world.balances[wallet] = world.balance(wallet) - deposit.sun - loans.kept_for_return_sun(fork.chain)
        return _can_pay(fork, world, wallet, deposit, trial.energy or justlend.FIRST_RENT_ENERGY)

    if not await fork.evaluate(can_pay):
        raise ProviderError("the wallet no longer has the TRX for the deposit and the return")
    return operation, Forecast(fee_limit_sun=loans.fee_limit_sun(fork.chain))


async def _return(runtime: Runtime, progress: Progress, deposit: Deposit) -> _Call:
    """Whatever the market has become, and even if it shows no position: a node that lags shows none either."""
    wallet, node = progress.plan.intent.sender, runtime.node
    held_sun, fork = await asyncio.gather(
        justlend.position_sun(node, deposit.contract, wallet), _fork(runtime, progress, deposit)
    )
    operation = justlend.give_back(deposit.contract, wallet, min(deposit.stake_sun, held_sun or deposit.stake_sun))
    energy = max((await _try(node, operation)).energy, justlend.RETURN_ENERGY)
    if held_sun != 0 and not await fork.evaluate(lambda: _can_pay(fork, World(fork), wallet, deposit, energy)):
        raise Refused(
            f"{wallet} lacks the TRX to return its rental, which holds a deposit of {trx_text(deposit.sun)}. "
            f"Send it {trx_text(loans.kept_for_return_sun(fork.chain))}, before the position is liquidated.",
            code="INSUFFICIENT_BALANCE",
        )
    needed_sun = min(deposit.sun, energy * fork.chain.energy_price_sun * 5 // 4, fork.chain["getMaxFeeLimit"])
    return operation, Forecast(fee_limit_sun=max(loans.fee_limit_sun(fork.chain), needed_sun))


async def _fork(runtime: Runtime, progress: Progress, deposit: Deposit) -> Fork:
    sender, block = progress.plan.intent.sender, progress.trace.block
    return await Fork.open(runtime.node, runtime.cache, sender, [deposit.contract], fresh=True, at_least=block)


async def _try(node: Node, operation: Operation) -> DryRun:
    assert isinstance(operation, wire_pb2.TriggerSmartContract)
    ends = Address(operation.owner_address), Address(operation.contract_address)
    return await node.dry_run(Call(*ends, operation.data, operation.call_value))


def _can_pay(fork: Fork, world: World, wallet: Address, deposit: Deposit, energy: int) -> bool:
    payer = Payer(world, wallet, fork.head.time_ms, fork.chain)
    try:
        loans.pay_for_call(payer, deposit.contract, loans.RETURN_BYTES, energy)
    except Rejected:
        return False
    return payer.balance_sun >= 0
