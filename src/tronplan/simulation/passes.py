"""One pass over a script: each step in its own block, on what the ones before it left. Synchronous, and no I/O."""

from dataclasses import replace

from tronplan.ledger.accounts import Account
from tronplan.ledger.apply import Rejected
from tronplan.ledger.billing import rebill
from tronplan.ledger.resources import stake_for
from tronplan.ledger.world import World
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import Failure, Forecast, Token
from tronplan.node.fork import Fork, Key, ReadLimit
from tronplan.simulation import approvals, failures, funding, stake
from tronplan.simulation.fallback import UnseenChanges
from tronplan.simulation.loans import Loan
from tronplan.simulation.script import Script, SimulatedPass, Supply
from tronplan.simulation.sending import signature_count
from tronplan.simulation.step import StepSimulation
from tronplan.simulation.top_up import StepOutcome, TopUp
from tronplan.simulation.view import ForkView
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import BLOCK_MS, Block
from tronplan.tron.transaction import Resource

MAX_STEP_READS = 2_000
UNLIMITED_UNITS = 10**13
REMEMBERED_READS = 48
FINALITY_BLOCKS = 19  # A loan is undone only once the last step is final.


def kind_of(step: Step) -> str:
    """Steps of one kind run the same code, and so read much the same state."""
    if call := step.raw_call:
        return f"{call.contract} {call.data[:4].hex()}"
    return f"{step.action} {step.asset} {step.output_asset or ''}"


def simulate_pass(fork: Fork, script: Script, supply: Supply, tokens: dict[Asset, Token]) -> SimulatedPass:
    if supply.measured:
        script = replace(script, steps=supply.measured.steps[: len(script.steps)])
    elif script.is_new and any(step.is_router_approval for step in script.steps):
        undecided, survey = approvals.open_approvals(script), SimulatedPass()
        if undecided:
            survey = _Pass(fork, approvals.for_survey(script, undecided), supply, tokens).run()
        view = ForkView(fork, fork, fork.head, script.sender, script.names, tokens=tokens)
        script = approvals.settled(script, undecided, survey, view)
    return _Pass(fork, script, supply, tokens).run()


class _Pass:
    def __init__(self, fork: Fork, script: Script, supply: Supply, tokens: dict[Asset, Token]) -> None:
        self.fork, self.script, self.supply, self.tokens = fork, script, supply, tokens
        self.world = World(fork)
        self.nothing_rented = World(fork)
        self.unseen = UnseenChanges()
        self.outputs = dict(script.outputs)
        self.result = SimulatedPass(script.steps)
        self.read_before: set[Key] = set()
        self.blocks = 0
        self.unlimited: set[Address] = set()
        self.loans: list[tuple[int, Loan, Block]] = []
        self.top_up: TopUp | None = None
        if supply.deposit is not None:
            view = ForkView(fork, self.world, fork.head, script.sender, script.names, tokens=tokens)
            self.top_up = TopUp(self.world, view, supply.deposit, self.unseen.token_deltas[script.sender])

    def run(self) -> SimulatedPass:
        if self.supply.kept_sun:
            sender = self.script.sender
            self.world.balances[sender] = max(0, self.world.balance(sender) - self.supply.kept_sun)
        for number, step in enumerate(self.script.steps, self.script.first_number):
            self._fund(number)
            self._supply(step, number)
            if (refused := self._borrow(number)) and self.script.is_sponsored:  # The loans are for many steps.
                self.result.forecasts.append(refused)
                break
            with self.fork.recording(MAX_STEP_READS) as reads:
                forecast = refused or self._forecast(step, number)
            self._note_reads(step, reads)
            is_too_big = forecast.failure and forecast.failure.error == "LIMIT_EXCEEDED"
            if forecast.failure and self.script.carries_on and (number in self.script.failed or not is_too_big):
                self.result.forecasts.append(Forecast(failure=forecast.failure))  # It is not sent, so it costs nothing.
                continue
            self.result.forecasts.append(forecast)
            # A failure that rests on a guess may be none: go on, to learn in this same round what the rest read.
            if forecast.failure and (self.fork.misses == 0 or is_too_big):
                break
        else:
            self.result.has_carried_on = self.script.carries_on
            self._take_back()
        self.result.world = self.world if self.script.same_block else None
        self.result.balance_left_sun = self.world.balance(self.script.sender)
        if self.top_up:
            self.result.added = +self.top_up.added
        return self.result

    def _fund(self, number: int) -> None:
        if fundings := self.supply.fundings.get(number):
            fees_sun, lacking_sun = funding.send_all(self.world, self.script, fundings, self._next_block(), self.fork)
            self.result.funding_fees_sun += fees_sun
            self.result.sponsor_lacks_sun += lacking_sun

    def _supply(self, step: Step, number: int) -> None:
        sender, is_measuring = step.sender or self.script.sender, self.supply.measured is None
        if is_measuring and step.sender:  # As its sponsor will.
            if self.world.account(sender) is None:
                self.world.accounts[sender] = Account.opened(sender, self.fork.head.time_ms)
            count = signature_count(self.world, self.script.names.signers, sender, self.script.of(step).permission_id)
            chain = self.fork.chain
            flat_sun = chain["getMemoFee"] * bool(step.memo) + chain["getMultiSignFee"] * (count > 1)
            if step.payee and step.asset == TRX and not self.world.exists(step.payee):
                flat_sun += chain["getCreateNewAccountFeeInSystemContract"]
            if flat_sun:
                self.world.balances[sender] = self.world.balance(sender) + flat_sun
        if is_measuring and sender not in self.unlimited:
            self.unlimited.add(sender)
            self._deliver(sender, "energy", UNLIMITED_UNITS)
            self._deliver(sender, "bandwidth", UNLIMITED_UNITS)
        for resource, amount in self.supply.deliveries.get(number, ()):
            self._deliver(sender, resource, amount)

    def _borrow(self, number: int) -> Forecast | None:
        """The loans before a step. A forecast only if one would be refused."""
        loans = self.supply.loans.get(number, ())
        for loan, block in zip(loans, self._blocks_for(len(loans)), strict=True):
            try:
                self.result.loan_costs_sun.append(loan.send(self.world, block, self.fork.chain, back=False))
            except Rejected as rejected:
                return _refused(number, loan, "make", rejected)
            self.loans.append((number, loan, block))
        return None

    def _take_back(self) -> None:
        self.blocks += FINALITY_BLOCKS
        blocks = self._blocks_for(len(self.loans))
        for position, ((number, loan, made_in), block) in enumerate(zip(self.loans, blocks, strict=True)):
            seconds = (block.time_ms - made_in.time_ms) // 1000
            try:
                cost_sun = loan.send(self.world, block, self.fork.chain, back=True, held_seconds=seconds)
            except Rejected as rejected:
                failed = _refused(number, loan, "undo", rejected)
                self.result.forecasts[number - self.script.first_number :] = [failed]
                self.result.has_carried_on = False
                return
            self.result.loan_costs_sun[position] += cost_sun

    def _next_block(self) -> Block:
        self.blocks = 1 if self.script.same_block else self.blocks + 1
        return Block(self.fork.head.number + self.blocks, self.fork.head.time_ms + self.blocks * BLOCK_MS)

    def _blocks_for(self, loans: int) -> list[Block]:
        """A sponsor sends its loans together."""
        if loans and self.script.is_sponsored:
            return [self._next_block()] * loans
        return [self._next_block() for _ in range(loans)]

    def _deliver(self, sender: Address, resource: Resource, amount: int) -> None:
        if account := self.world.account(sender):
            meter = account.meter(resource)
            stake_sun = meter.delegated_in_sun + stake_for(amount, self.world.pool(resource))
            self.world.accounts[sender] = account.with_meter(resource, replace(meter, delegated_in_sun=stake_sun))

    def _forecast(self, step: Step, number: int) -> Forecast:
        if number in self.script.done or step.is_empty:
            return Forecast()
        if number in self.script.failed:
            return Forecast(failure=self.script.failed[number])
        rental = step.rental
        payer = (rental.receiver if rental else None) or self.script.sender
        if (account := self.world.account(payer)) is None:
            if step.sender:
                message = f"the sponsor {payer} has never been activated, so it cannot pay for its senders"
                return _failed(number, "ACCOUNT_NOT_ACTIVATED", message, "Send the sponsor some TRX first.")
            message = f"{payer} has never been activated, so it can neither send nor be given energy, whatever it holds"
            return _failed(number, "ACCOUNT_NOT_ACTIVATED", message, "Send it some TRX first.")
        if rental and account.is_contract:
            return _failed(number, "INVALID_ADDRESS", f"{payer} is a contract, which cannot be delegated to")
        if rental:
            return Forecast(amount=rental.amount)
        try:
            return self._simulate(step, number)
        except ReadLimit:
            return _failed(number, "LIMIT_EXCEEDED", f"reads more than the limit of {MAX_STEP_READS:,} items of state")

    def _simulate(self, step: Step, number: int) -> Forecast:
        script, block, index = self.script.of(step), self._next_block(), number - self.script.first_number
        earlier = "the payments before it" if script.is_wave else f"step {number - 1}" if number > 1 else None
        unseen = self.unseen.token_deltas[script.sender]
        view = ForkView(self.fork, self.world, block, script.sender, script.names, earlier, self.tokens, unseen).of(
            step
        )
        measured = self.supply.measured.forecasts[index] if self.supply.measured else None

        def attempt(world: World) -> StepOutcome:
            seen = replace(view, source=world)
            simulation = StepSimulation(step, number, script, world, seen, self.unseen, self.outputs, measured)
            forecast = simulation.run()
            if simulation.ways:
                self.result.ways[number] = simulation.ways
                self._note_reads(step, simulation.routing_reads)
            if self._is_empty(step, forecast, seen):
                self.result.empty.add(number)
                return Forecast(), None
            return forecast, simulation.trial

        forecast, trial = self.top_up.run(step, attempt) if self.top_up else attempt(self.world)
        for asset in {*step.assets, *(c.asset for c in forecast.changes), *(g.asset for g in forecast.grants)}:
            view.token(asset)
        if trial and trial.applied.trace:
            self.result.traces[number] = failures.call_tree(trial.applied.trace, trial.layer)
        if trial is None or forecast.failure:
            return forecast
        wallet = script.wallets.get(script.sender)  # It is asked here, so that one of many senders fails alone.
        if wallet and (refusal := wallet.cannot_sign(self.world.account(script.sender), [trial.prepared.operation])):
            return Forecast(failure=refusal.model_copy(update={"step": number}))
        self.world.absorb(trial.layer)
        self.outputs[number] = forecast.outputs
        self.result.operations[number] = trial.prepared.operation
        if trial.prepared.permit_digest:
            self.result.permit_digests[number] = trial.prepared.permit_digest
        if trial.dry:
            self.unseen.note_dry_run(number, forecast, trial.applied.touched, script.sender)
        else:
            changed: set[Address] = {address for address, _ in trial.layer.slots} | trial.layer.balances.keys()
            self.unseen.note(number, (changed | trial.layer.contracts.keys()) - {script.sender})
        if measured and not self.top_up:
            parent_ms = block.time_ms - BLOCK_MS
            self.result.burn_only_sun += rebill(
                self.nothing_rented, trial.transaction, trial.applied, parent_ms, self.fork.chain
            )
            if forecast.stake:
                stake.repeat(forecast.stake, view.sender, self.nothing_rented)
        return forecast

    def _is_empty(self, step: Step, forecast: Forecast, view: ForkView) -> bool:
        """A plan with nothing at all to do still fails."""
        if not (self.script.finds_empty and step.spends_all and step.payee and forecast.failure):
            return False
        has_none = forecast.failure.error == "INSUFFICIENT_BALANCE" and not forecast.amount
        return has_none and view.balance(step.asset) is not None and len(self.result.empty) + 1 < len(self.script.steps)

    def _note_reads(self, step: Step, reads: set[Key]) -> None:
        # A slot that only one transfer reads is its recipient's own, and cannot disagree with any other.
        self.result.shared_reads |= reads if step.callee else reads & self.read_before
        self.read_before |= reads
        remembered = self.result.reads_by_kind.setdefault(kind_of(step), set())
        if len(remembered) < REMEMBERED_READS // 2 or step.trade:
            remembered |= reads


def _refused(number: int, loan: Loan, verb: str, rejected: Rejected) -> Forecast:
    message = f"{loan.signer} could not {verb} the loan of {loan.resource}: {rejected.message}"
    return _failed(number, "NO_PROVIDER", message, "Send that account some TRX, or disable its provider.")


def _failed(number: int, error: str, message: str, remedy: str | None = None) -> Forecast:
    return Forecast(failure=Failure(error=error, message=message, remedy=remedy, step=number))
