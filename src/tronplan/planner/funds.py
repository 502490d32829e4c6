"""What a plan that lacks funds lacks as a whole: it is simulated to its end with the wallet topped up."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tronplan.model.intent import Asset, Step, place
from tronplan.model.plan import Failure, Forecast, Token
from tronplan.node.fork import Fork
from tronplan.planner.purchases import Buyer
from tronplan.planner.shortfall import Stock, use
from tronplan.simulation.failures import NOTHING_TO_SEND
from tronplan.simulation.passes import simulate_pass
from tronplan.simulation.script import Script, Supply
from tronplan.simulation.view import ForkView
from tronplan.tron import trc20
from tronplan.tron.amounts import TRX

MAX_ROUNDS = 4


def may_lack_funds(failure: Failure, steps: Sequence[Step]) -> bool:
    step = steps[failure.step - 1] if failure.step else None
    if failure.error == "ACCOUNT_NOT_ACTIVATED":
        return not (step and step.rental)
    if failure.error == "SIMULATION_REVERT":
        return bool(step and step.raw_call and step.raw_call.data[:4] == trc20.TRANSFER)
    return failure.error == "INSUFFICIENT_BALANCE" and failure.remedy != NOTHING_TO_SEND


class Funds:
    """`script` is a whole intent, with its amounts in base units."""

    def __init__(self, fork: Fork, script: Script, buyer: Buyer, max_in_flight: int) -> None:
        self._fork, self._buyer = fork, buyer
        self._steps = {number: step for number, step in enumerate(script.steps, 1) if number not in script.done}
        self._only_transfers = all(step.is_fixed_transfer for step in self._steps.values())
        # Transfers that share blocks leave the wallet's resources no time to recover.
        same_block = self._only_transfers and max_in_flight > 1
        self._script = replace(script, trace=False, carries_on=False, failed={}, same_block=same_block)
        if any(step.spends_all for step in script.steps):  # A deposit may give an empty step something to take.
            steps = [step.model_copy(update={"is_empty": False}) for step in script.steps]
            self._script = replace(self._script, steps=steps, finds_empty=True)
        self._is_exact = True

    async def advise(self, failure: Failure) -> Failure:
        """The failure of one step, with what must be added for all of them."""
        deposit = await self._fork.evaluate(self._fixed_amounts_lacking)
        for _ in range(MAX_ROUNDS):
            needed, obstacle = await self._try(deposit)
            if needed == deposit or self._only_transfers:
                break
            # A token that is there from the start changes the energy of steps that bring more, and so the fees.
            settled = all(needed[asset] == deposit[asset] for asset in needed if asset != TRX)
            deposit = needed if settled else +Counter({**needed, TRX: deposit[TRX]})
        else:
            self._is_exact = False
        return await self._fork.evaluate(lambda: self._with_shortfall(failure, needed, obstacle))

    def _view(self) -> ForkView:
        return ForkView(self._fork, self._fork, self._fork.head, self._script.sender, self._script.names)

    def _fixed_amounts_lacking(self) -> Counter[Asset]:
        """A floor that needs no simulation: an asset's fixed amounts, up to the first step that may bring some."""
        spent: Counter[Asset] = Counter()
        closed: set[Asset] = set()
        for step in self._steps.values():
            if not step.spends_amount:
                continue
            if step.spends_all or step.payee == self._script.sender:
                closed.add(step.asset)
            if isinstance(step.amount, int) and step.asset not in closed:
                spent[step.asset] += step.amount
            if step.output_asset:
                closed.add(step.output_asset)
            if step.raw_call:
                break
        view = self._view()
        return Counter({a: n - held for a, n in spent.items() if (held := view.balance(a)) is not None and n > held})

    async def _try(self, deposit: Counter[Asset]) -> tuple[Counter[Asset], Failure | None]:
        """The deposit with what the steps still lacked, and the failure that no deposit gets past, if there is one."""
        fork, script = self._fork, self._script
        measured = await fork.evaluate(lambda: simulate_pass(fork, script, Supply(deposit=deposit), {}))
        passing = [forecast for forecast in measured.forecasts if not forecast.failure]
        self._is_exact = not any(forecast.inexact for forecast in passing)
        if self._only_transfers and measured.balance_left_sun >= self._most_burned_sun(passing):
            return measured.added, measured.failure
        rental_plan = await self._buyer.choose_rentals(measured)
        count = rental_plan.failure.step - 1 if rental_plan.failure and rental_plan.failure.step else len(passing)
        tokens = Counter({**measured.added, TRX: deposit[TRX]})
        supply = replace(rental_plan.supply(measured, script.sender), deposit=tokens)
        billed = await fork.evaluate(
            lambda: simulate_pass(fork, replace(script, steps=script.steps[:count]), supply, {})
        )
        return measured.added | billed.added, billed.failure or rental_plan.failure or measured.failure

    def _most_burned_sun(self, forecasts: Iterable[Forecast]) -> int:
        return use(Stock(), [forecast.demand for forecast in forecasts], {}, self._fork.chain).burn_sun

    def _with_shortfall(self, failure: Failure, needed: Mapping[Asset, int], obstacle: Failure | None) -> Failure:
        view, message = self._view(), failure.message
        assets = sorted(needed, key=lambda asset: asset == TRX)
        tokens = {asset: view.token(asset) for asset in assets}
        held = {asset: view.balance(asset) or 0 for asset in assets}
        emptied = self._emptied_before(obstacle, view) if obstacle else None
        if not needed or (obstacle and obstacle.step == failure.step and failure.error == "SIMULATION_REVERT"):
            return failure.model_copy(update={"remedy": emptied}) if emptied else failure
        at_least = "at least " if obstacle or not self._is_exact else ""
        lacking = at_least + _listed(tokens, needed)
        totals = at_least + _listed(tokens, {asset: held[asset] + needed[asset] for asset in assets})
        message += (
            f". {'The rest of the run' if self._script.done else 'The whole plan'} needs {totals} in all"
            f"{', fees included,' if TRX in needed else ''} and the wallet holds {_listed(tokens, held)}: add {lacking}"
        )
        remedy = f"Add {lacking} to the wallet."
        if obstacle and obstacle.step:
            where = place(obstacle.step, self._steps[obstacle.step])
            message += f". {where} fails even then ({obstacle.error}), so what it and later steps need is not known"
            remedy += f" {emptied or 'Then simulate again.'}"
        return failure.model_copy(update={"message": message, "remedy": remedy})

    def _emptied_before(self, obstacle: Failure, view: ForkView) -> str | None:
        if obstacle.error != "INSUFFICIENT_BALANCE" or not obstacle.step:
            return None
        failing = self._steps[obstacle.step]
        for asset in (failing.asset, TRX):
            for number, step in self._steps.items():
                if number < obstacle.step and step.spends_all and step.asset == asset:
                    return (
                        f"{place(number, step)} takes all the {view.token(asset).symbol}, so no deposit reaches "
                        f"{place(obstacle.step, failing).lower()}: move it after that one, or give it a fixed amount."
                    )
        return None


def _listed(tokens: Mapping[Asset, Token], amounts: Mapping[Asset, int]) -> str:
    *others, last = (token.text(amounts[asset]) for asset, token in tokens.items())
    return f"{', '.join(others)} and {last}" if others else last
