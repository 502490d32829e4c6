"""Simulates one step as the whole transaction that it will be, on the state that the steps before it leave."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from tronplan.actions import exchanges
from tronplan.actions.amounts import share_of_output
from tronplan.actions.diagnosis import StepFailed, frames, require_allowance, require_balance
from tronplan.actions.exchanges import search
from tronplan.actions.exchanges.exchange import path_of
from tronplan.errors import InputError
from tronplan.ledger.apply import Applied, Rejected
from tronplan.ledger.billing import multisig_and_memo_fee_sun, rebill
from tronplan.ledger.resources import energy_left, slot_of
from tronplan.ledger.world import World
from tronplan.model.intent import Asset, OutputShare, Step, Trade
from tronplan.model.plan import Forecast, Route
from tronplan.model.view import Prepared
from tronplan.node.api import Call
from tronplan.node.fork import Key
from tronplan.simulation import delivery, dispatch, failures, fallback, fee_limit, movements, routing
from tronplan.simulation.script import Script, Way
from tronplan.simulation.sending import MAX_STEP_OPCODES, Sender
from tronplan.simulation.trial import Trial
from tronplan.simulation.view import ForkView
from tronplan.tron import abi, trc20, wire_pb2
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_SUN, MAX_UINT256, TRX
from tronplan.tron.chain import BLOCK_MS
from tronplan.tron.transaction import Transaction
from tronplan.tvm.faults import OpcodeLimit, Unsupported

MAX_ROUTING_READS = 5_000
# Enough for nearly every call, and as wide on the wire as a usual limit. A runaway guess ends soon under it.
MEASURING_FEE_LIMIT_SUN = 2**28 - 1


@dataclass
class StepSimulation:
    step: Step
    number: int
    script: Script
    world: World
    view: ForkView
    unseen: fallback.UnseenChanges
    outputs: Mapping[int, Mapping[Asset, int]]
    measured: Forecast | None  # None in the pass that measures, where resources are unlimited.

    def __post_init__(self) -> None:
        self.fork, self.chain = self.view.fork, self.view.fork.chain
        self.amount, self._own_limit = 0, self.step.fee_limit_sun
        self._ahead = self.script.signed_ahead.get(self.number)
        if self._ahead:
            self._own_limit = self._ahead.transaction.raw.fee_limit
            if not (self.step.trade and self.step.trade.amount_out):
                self.step = self.step.model_copy(update={"amount": self._ahead.amount})
        elif self.script.valid_ms:
            self.view = replace(self.view, valid_ms=self.script.valid_ms)
        self.route: Route | None = self.script.routes.get(self.number)
        self.ways: list[Way] = []
        self.routing_reads: set[Key] = set()
        self._sender = Sender(self.view, self.number, self.step.memo, self.script.permission_id, self._ahead)
        self._fixed_route = self.route
        self._approved: World | None = None
        self.trial: Trial | None = None
        self._arguments: tuple[tuple[Asset, int], ...] = ()
        self._misses_before = self.fork.misses

    def run(self) -> Forecast:
        """Leaves the last execution in `trial`, for the caller to merge if the step succeeded."""
        try:
            self._fill_arguments()
            if self.number in self.script.surveyed and self.step.grantee:
                return Forecast(amount=0 if self.step.amount == "needed" else self._resolve_amount())
            self.amount = self._resolve_swap(self.step.trade) if self.step.trade else self._resolve_amount()
            self.trial = self._execute()
            if (trade := self.step.trade) and self.route and self.fork.misses == self._misses_before:
                exchanges.of(self.route).fit_route(trade, self.route, self.trial, self._rerun, self.view)
            if not self.trial.applied.receipt.succeeded:
                raise self._explain(self.trial)
            return self._success(self.trial)
        except StepFailed as failed:
            failure = failed.failure.model_copy(update={"step": self.number})
            return Forecast(**self._figures(), fee_limit_sun=self._fee_limit_sun(), failure=failure)
        finally:
            if self.trial and self._approved:
                self._approved.absorb(self.trial.layer)
                self.trial = replace(self.trial, layer=self._approved)
            if self.trial and self.trial.applied.trace and not self.script.trace:  # It was only for measuring.
                self.trial = replace(self.trial, applied=replace(self.trial.applied, trace=None))

    def _fee_limit_sun(self) -> int:
        if self._own_limit is not None:
            return self._own_limit
        return self.measured.fee_limit_sun if self.measured else min(MEASURING_FEE_LIMIT_SUN, self._highest_limit)

    @property
    def _highest_limit(self) -> int:
        return self.chain["getMaxFeeLimit"]

    def _execute(self) -> Trial:
        trial = self._try(self.amount, self._fee_limit_sun())
        may_raise_limit = self.measured is None and self._own_limit is None and self.fork.misses == self._misses_before
        if may_raise_limit and trial.applied.receipt.vm_result == "OUT_OF_ENERGY":
            return self._try(self.amount, self._highest_limit)
        return trial

    def _rerun(self, route: Route, *, keep: bool = True) -> Trial:
        kept_route, self._fixed_route = self.route, route
        trial = self._execute()
        if keep:
            self.trial = trial
        else:
            self.route = self._fixed_route = kept_route
        return trial

    def _share(self, share: OutputShare, asset: Asset | None) -> tuple[Asset, int]:
        try:
            return share_of_output(share, asset, self.outputs, self.view.names)
        except InputError as error:
            if self.fork.misses:
                return asset or TRX, 1
            raise StepFailed(error.error, error.message) from None

    def _fill_arguments(self) -> None:
        shares = [(each.amount, each.asset) for each in self.step.open_arguments]
        passed = tuple(self._share(share, asset) for share, asset in shares if isinstance(share, OutputShare))
        try:
            self.step = self.step.with_arguments([amount for _, amount in passed])
        except InputError as error:
            raise StepFailed(error.error, error.message) from None
        self._arguments = passed

    def _resolve_swap(self, trade: Trade) -> int:
        """Gives the swap its route, and returns its input."""
        is_planned, takes_all_trx = self.route is not None, self.step.spends_all and trade.asset == TRX
        amount = 0
        if not trade.amount_out:  # How much "all" TRX is depends on the route's fees.
            amount = self.world.balance(self.view.sender) if takes_all_trx else 0
            amount = amount if amount > 1 else self._resolve_amount()
        if self.measured and self.measured.route:
            unfitted = self.measured.route.model_copy(update={"has_token_fee": False, "fee_margin": 0})
            self.route = (self.route or unfitted) if self.measured.failure else self.measured.route
        route = self.route = self._fixed_route = self.route or self._choose_route(trade, amount)
        if trade.amount_out:
            amount = exchanges.of(route).quote(path_of(route), trade.amount_out, self.view, exact_output=True)
            amount = min(amount or route.amount_in, route.most_in)
            self._fixed_route = route.model_copy(update={"amount_in": amount})
            return amount
        amount = self._resolve_amount() if takes_all_trx else amount
        if amount != route.amount_in and not is_planned and not route.has_token_fee:
            self._fixed_route = search.requoted(route, trade, amount, self.view)
        return amount

    def _choose_route(self, trade: Trade, amount: int) -> Route:
        is_surveyed, tariff = self.number in self.script.surveyed, routing.Tariff.of(self.fork, self.script)
        router = routing.Routing(self.step, trade, self.view, self._sender, tariff, will_approve=is_surveyed)
        try:
            # Quoting many pools must not count towards the step's own limit of reads.
            with self.fork.recording(MAX_ROUTING_READS) as self.routing_reads:
                self.ways = router.ways(amount)
            if not self.ways:
                raise StepFailed("NO_ROUTE", "no router of this network can make this swap", "Check its routers.")
        except StepFailed:
            self._require_balance(amount)
            raise
        if not is_surveyed:
            return routing.choose(self.ways, self.script.spenders.get(self.number))
        self.world = self._approved = World(self.world)
        self.view = replace(self.view, source=self.world)
        with suppress(Rejected, Unsupported, OpcodeLimit):
            router.approve(self.world, self.ways[0].route)
        return self.ways[0].route

    def _resolve_amount(self) -> int:
        wanted, asset = self.step.amount, self.step.asset
        if isinstance(wanted, int):
            return wanted
        if (own := self.step.own_amount(self.view)) is not None:
            return own
        symbol = self.view.token(asset).symbol
        if wanted == "needed":
            raise StepFailed("INVALID_AMOUNT", f'"needed" takes later swaps of {symbol}, each with a fixed amount')
        if isinstance(wanted, OutputShare):
            amount = self._share(wanted, asset)[1]
        else:
            amount = self._all_trx() if asset == TRX else self.view.balance(asset) or 0
            if amount <= 0 and self.fork.misses == 0 and self.step.spends_amount:
                held = "no TRX beyond the fees" if asset == TRX else f"no {symbol}"
                remedy = failures.NOTHING_TO_SEND if self.step.is_token_transfer else None
                raise StepFailed("INSUFFICIENT_BALANCE", self.view.holding(held), remedy)
        amount = amount if self.fork.misses == 0 else max(1, amount)
        return min(amount, MAX_SUN if asset == TRX else MAX_UINT256)

    def _all_trx(self) -> int:
        """The balance less this step's own fees and, for a call, the rest of its fee limit."""
        held_sun = self.world.balance(self.view.sender)
        if held_sun <= self.step.least_amount:
            return max(0, held_sun - 1)
        probe = self._try(max(self.step.least_amount, held_sun // 100), self._fee_limit_sun())
        receipt = probe.applied.receipt
        unused_sun = 0
        if self.measured and receipt.vm_result:
            unused_sun = max(0, self._fee_limit_sun() - receipt.energy_total * self.chain.energy_price_sun)
        amount = held_sun - receipt.fee_sun - unused_sun
        if amount >= self.step.least_amount:  # A larger amount takes more bytes, which may have to be burned.
            transaction = self._sender.transaction(self.step.prepare(amount, self._fixed_route, self.view), 0)
            amount -= self._fees_sun(transaction, probe.applied) - self._fees_sun(
                self._sender.transaction(probe.prepared, 0), probe.applied
            )
        return amount

    def _fees_sun(self, transaction: Transaction, applied: Applied) -> int:
        return rebill(World(self.world), transaction, applied, self.view.time_ms - BLOCK_MS, self.chain)

    def _try(self, amount: int, fee_limit_sun: int) -> Trial:
        try:
            prepared = self.step.prepare(amount, self._fixed_route, self.view)
        except StepFailed:
            self._require_balance(amount)
            raise
        if self._ahead:
            prepared = replace(prepared, operation=self._ahead.transaction.operation)
        self.route = prepared.route
        transaction, layer = self._sender.transaction(prepared, fee_limit_sun), World(self.world)
        try:
            applied = self._sender.apply(layer, transaction, prepared, trace=True)
        except Rejected as rejected:
            raise self._explain_rejection(rejected, transaction, prepared, amount) from None
        except Unsupported as unsupported:
            return self._dry_run(prepared, transaction, amount, unsupported.reason)
        except OpcodeLimit:
            message = f"runs more than the limit of {MAX_STEP_OPCODES:,} opcodes; it may loop for ever"
            raise StepFailed("LIMIT_EXCEEDED", message) from None
        if self.unseen.of_fork:
            self._require_independence(applied, amount, self.unseen.of_fork, "that step is a dry run by the node")
        return Trial(self.step, amount, prepared, transaction, applied, layer, self.view)

    def _require_independence(self, applied: Applied, amount: int, changed: dict[Address, int], why: str) -> None:
        if not self.step.raw_call:
            self._require_balance(amount)
        failed = not applied.receipt.succeeded
        fallback.require_independence(self.step, self.number, applied.touched, changed, why, failed=failed)

    def _dry_run(self, prepared: Prepared, transaction: Transaction, amount: int, why: str) -> Trial:
        operation, sender = prepared.operation, self.view.sender
        assert isinstance(operation, wire_pb2.TriggerSmartContract)
        if self.fork.misses > self._misses_before:
            raise StepFailed("SIMULATION_UNSUPPORTED", why)  # A guess may have led here; a later pass will tell.
        call = Call(sender, Address(operation.contract_address), operation.data, operation.call_value)
        applied = fallback.as_applied(self.fork.dry_run(call), call, transaction.txid, self.view.block, why)
        self._require_independence(applied, amount, self.unseen.of_node, why)
        layer, price_sun = World(self.world), self.chain.energy_price_sun
        energy, parent_ms = applied.receipt.energy_total, self.view.time_ms - BLOCK_MS
        if applied.receipt.succeeded and energy * price_sun > transaction.raw.fee_limit and self._own_limit is not None:
            raise failures.out_of_energy(transaction.raw.fee_limit, energy, price_sun)
        energy_fee_sun = max(0, energy - self._energy_left()) * price_sun
        fee_sun = rebill(layer, transaction, applied, parent_ms, self.chain)
        if self.world.balance(sender) < call.value_sun + fee_sun:
            raise failures.short_of_trx(self.view, call.value_sun, fee_sun, "fees")
        delivered_sun = sum(sun for _, target, sun in applied.transfers if target == sender)
        layer.balances[sender] = self.world.balance(sender) - call.value_sun - fee_sun + delivered_sun
        flat_sun = multisig_and_memo_fee_sun(transaction, self.chain)
        net_fee_sun = max(0, fee_sun - energy_fee_sun - flat_sun)
        receipt = replace(applied.receipt, fee_sun=fee_sun, energy_fee_sun=energy_fee_sun, net_fee_sun=net_fee_sun)
        billed = replace(applied, receipt=receipt)
        return Trial(self.step, amount, prepared, transaction, billed, layer, self.view, dry=True)

    def _energy_left(self) -> int:
        account, slot = self.world.account(self.view.sender), slot_of(self.view.time_ms - BLOCK_MS)
        return energy_left(account, self.world.pool("energy"), self.chain, slot) if account else 0

    def _when_rich(self, transaction: Transaction, prepared: Prepared) -> Applied | None:
        """The same transaction from a sender with TRX to spare, which tells what its fees would be."""
        layer = World(self.world)
        layer.balances[self.view.sender] = MAX_SUN // 2
        with suppress(Rejected, Unsupported, OpcodeLimit):
            return self._sender.apply(layer, transaction, prepared)
        return None

    def _require_balance(self, amount: int) -> None:
        if self.step.spends_amount:
            require_balance(self.view, self.step.asset, amount)

    def _diagnose(self) -> None:
        self._require_balance(self.amount)
        self.step.diagnose(self.amount, self.route, self.view)

    def _explain_rejection(
        self, rejected: Rejected, transaction: Transaction, prepared: Prepared, amount: int
    ) -> StepFailed:
        if not failures.is_about_funds(rejected):
            target = getattr(transaction.operation, "contract_address", None)
            return failures.rejection(rejected, Address(target) if target else None)
        amount = prepared.route.most_in if prepared.route and self.step.asset == TRX else amount
        self._require_balance(amount)
        rich = self._when_rich(transaction, prepared)
        fees_sun = rich.receipt.fee_sun if rich else transaction.billed_bytes * self.chain.byte_price_sun
        fees_for = "activating the recipient and other fees" if rich and rich.created_account else "fees"
        sent_sun = amount if self.step.asset == TRX and self.step.spends_amount else 0
        return failures.short_of_trx(self.view, sent_sun, fees_sun, fees_for)

    def _explain(self, trial: Trial) -> StepFailed:
        """Raises the action's own diagnosis, if it has one, and otherwise returns the general one."""
        receipt = trial.applied.receipt
        if receipt.vm_result == "OUT_OF_ENERGY" or (self.measured and not self.measured.failure):
            rich = self._when_rich(trial.transaction, trial.prepared)
            if rich and rich.receipt.succeeded:
                sent_sun = (self.route.most_in if self.route else self.amount) if self.step.asset == TRX else 0
                fees_for = f"fees, with {rich.receipt.energy_total:,} energy"
                return failures.short_of_trx(self.view, sent_sun, rich.receipt.fee_sun, fees_for)
        self._diagnose()
        if receipt.vm_result == "OUT_OF_ENERGY":
            ample = self._when_rich(self._sender.transaction(trial.prepared, self._highest_limit), trial.prepared)
            needed = ample.receipt.energy_total if ample and ample.receipt.succeeded else None
            return failures.out_of_energy(trial.transaction.raw.fee_limit, needed, self.chain.energy_price_sun)
        if self.step.raw_call and not trial.dry:
            self._diagnose_token_calls(trial)
            if not receipt.return_data and (missing := self._missing_function(trial)):
                return StepFailed("SIMULATION_REVERT", missing, dispatch.REMEDY)
        return failures.vm_failure(trial.applied, self.world)

    def _missing_function(self, trial: Trial) -> str | None:
        call, trace = self.step.raw_call, trial.applied.trace
        return dispatch.missing_function(trace, self.world, call.signature) if call and trace else None

    def _diagnose_token_calls(self, trial: Trial) -> None:
        """A contract that pulls the sender's tokens usually reverts with no word of the allowance that it lacks."""
        trace = trial.applied.trace
        for call in frames(trace) if trace else ():
            if call.result == "SUCCESS" or call.kind != "CALL" or call.data[:4] != trc20.TRANSFER_FROM:
                continue
            if Address.from_word(abi.word_at(call.data[4:], 0)) == self.view.sender:
                amount = abi.word_at(call.data[4:], 2)
                require_balance(self.view, str(call.to), amount)
                require_allowance(self.view, str(call.to), call.caller, amount, spender_name=str(call.caller))

    def _success(self, trial: Trial) -> Forecast:
        applied, sender = trial.applied, self.view.sender
        try:
            reported = self.step.judge(sender, self.route, applied.receipt)
        except StepFailed:
            self._diagnose()
            raise
        moved = movements.measure(trial)
        inexact = "; ".join(applied.inexact)
        if not inexact and self.unseen.first_dry_step:
            inexact = f"it follows step {self.unseen.first_dry_step}, which is not exact"
        fee_limit_sun = self._final_fee_limit_sun(trial, exact=not inexact)
        moved["missing_function"] = self._missing_function(trial)
        forecast = Forecast(**self._figures(), **moved, fee_limit_sun=fee_limit_sun, inexact=inexact or None)
        fields = delivery.measured(trial, forecast, reported)
        return forecast.model_copy(update=fields) if fields else forecast

    def _final_fee_limit_sun(self, trial: Trial, *, exact: bool) -> int:
        if self._own_limit is not None or self.measured:
            return trial.transaction.raw.fee_limit
        energy = trial.applied.receipt.energy_total
        if trial.dry:
            room = fee_limit.unknown_storage_room(self.chain)
        else:
            room = fee_limit.storage_room(self.fork, self.world, trial.layer)
        limit_sun = fee_limit.derive(energy, room, self.route, self.chain, exact=exact)
        if not self.step.raw_call or trial.dry or self.fork.misses:
            return limit_sun
        while limit_sun < trial.transaction.raw.fee_limit:  # A contract can ask for more energy than it then uses.
            other = self._when_rich(self._sender.transaction(trial.prepared, limit_sun), trial.prepared)
            if other and other.receipt.succeeded and other.receipt.logs == trial.applied.receipt.logs:
                return limit_sun
            if other and other.receipt.succeeded and other.receipt.energy_total == energy:
                return limit_sun
            limit_sun *= 2
        return max(trial.transaction.raw.fee_limit, min(limit_sun // 2, self._highest_limit))

    def _figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"amount": self.amount, "arguments": self._arguments, "route": self.route}
        if self.trial is None:
            return figures
        receipt = self.trial.applied.receipt
        return figures | {
            "energy": receipt.energy_total,
            "energy_from_contract": receipt.energy_from_origin,
            "energy_burn_sun": receipt.energy_fee_sun,
            "bandwidth": self.trial.transaction.billed_bytes,
            "bandwidth_burn_sun": receipt.net_fee_sun,
            "activates_account": self.trial.applied.created_account and receipt.vm_result is None,
            "burn_sun": receipt.fee_sun,
            "vm_result": receipt.vm_result,
            "return_data": receipt.return_data,
        }
