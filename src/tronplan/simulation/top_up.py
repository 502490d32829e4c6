"""Gives the sender, in a simulation, the least that each step lacks, and counts it."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from tronplan.ledger.accounts import Account
from tronplan.ledger.world import World
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import Forecast
from tronplan.simulation.trial import Trial
from tronplan.simulation.view import ForkView
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_UINT256, SUN_PER_TRX, TRX, ceil_div
from tronplan.tvm.faults import Unsupported

AMPLE_SUN = 2**61
AMPLE_TOKENS = 2**110
PROBE = 2**80  # Fits the narrowest field in which tokens keep a balance.

StepOutcome = tuple[Forecast, Trial | None]
Attempt = Callable[[World], StepOutcome]


class TopUp:
    """Starts the `world` with `deposit` more than the wallet holds. `view` is of that world."""

    def __init__(self, world: World, view: ForkView, deposit: Mapping[Asset, int], unseen: Counter[Asset]) -> None:
        self._world, self._view, self._sender = world, view, view.sender
        self._emptied: set[Asset] = set()  # By a step that takes all, which would take a deposit too.
        self._slots: dict[Asset, tuple[Address, int, int] | None] = {}
        self.added = Counter(deposit)
        if world.account(self._sender) is None:
            world.accounts[self._sender] = Account.opened(self._sender, view.time_ms)
            self.added[TRX] = max(1, self.added[TRX])
        world.absorb(self._richer(self.added))
        # Where storage cannot be written, steps are dry runs by the node, and balances are kept by arithmetic.
        unseen.update({asset: units for asset, units in deposit.items() if asset != TRX and not self._slot(asset)})

    def run(self, step: Step, attempt: Attempt) -> StepOutcome:
        result = self._on_credit(attempt) if step.is_fixed_transfer and TRX not in self._emptied else None
        forecast, trial = result or attempt(self._world)
        if forecast.failure and forecast.failure.error != "LIMIT_EXCEEDED":
            lacking = self._lacking(step, attempt, trial)
            if lacking:
                self.added.update(lacking)
                self._world.absorb(self._richer(lacking))
                forecast, trial = attempt(self._world)
        if step.spends_all:
            self._emptied.add(step.asset)
        return forecast, trial

    def _on_credit(self, attempt: Attempt) -> StepOutcome | None:
        """A transfer does the same whatever TRX is there, so one execution tells what it lacks."""
        forecast, trial = attempt(self._richer({TRX: AMPLE_SUN}))
        if trial is None or forecast.failure:
            return None
        left_sun = trial.layer.balance(self._sender) - AMPLE_SUN
        self.added[TRX] += max(0, -left_sun)
        trial.layer.balances[self._sender] = max(0, left_sun)
        return forecast, trial

    def _lacking(self, step: Step, attempt: Attempt, failed: Trial | None) -> dict[Asset, int]:
        """Nothing if the step fails however much there is."""
        ample: dict[Asset, int] = {}
        trial, rich = failed, None
        while more := {asset: self._ample(step, asset) for asset in self._spent(step, trial) if asset not in ample}:
            ample |= more
            rich, trial = attempt(self._richer(ample))
        if rich is None or rich.failure:
            return {}
        sent_sun = rich.amount if step.asset == TRX and step.spends_amount else 0
        spent = rich.outflows(self._sender) | {TRX: rich.burn_sun + sent_sun}
        if step.spends_all:  # It spent whatever it was given.
            spent[step.asset] = 0
        least = {
            asset: 0 if spent.get(asset, 0) >= most else max(0, spent.get(asset, 0) - (self._view.balance(asset) or 0))
            for asset, most in ample.items()
        }

        def passes(extra: Mapping[Asset, int]) -> bool:
            return not attempt(self._richer(extra))[0].failure

        if self._view.fork.misses or passes(least):
            return least
        # It must hold more than it spends: a call needs energy that it gives back, and "all" must come to something.
        for asset in sorted(ample, key=lambda asset: asset == TRX):
            ample[asset] = _least(asset, least[asset], ample, passes)
        return ample

    def _spent(self, step: Step, trial: Trial | None) -> list[Asset]:
        """What the step may take from the wallet, and a deposit could supply."""
        assets = [TRX, step.asset] if step.spends_amount else [TRX]
        if step.raw_call and trial:
            assets += map(str, trial.applied.touched)
        return [asset for asset in assets if asset not in self._emptied and (asset == TRX or self._slot(asset))]

    def _ample(self, step: Step, asset: Asset) -> int:
        if not step.spends_all or asset != step.asset:
            return AMPLE_SUN if asset == TRX else AMPLE_TOKENS
        if asset == TRX:  # The step takes this too, so it must be no more than a pool can bear.
            return self._view.fork.chain["getMaxFeeLimit"] + 1_000 * SUN_PER_TRX
        whole_token: int = 10 ** (self._view.token(asset).decimals or 0)
        return whole_token

    def _richer(self, extra: Mapping[Asset, int]) -> World:
        layer = World(self._world)
        for asset, units in extra.items():
            if asset == TRX:
                layer.balances[self._sender] = layer.balance(self._sender) + units
            elif units and (found := self._slot(asset)):
                address, slot, rise = found
                value = layer.storage(address, slot) + ceil_div(units * PROBE, rise)
                layer.slots[address, slot] = min(MAX_UINT256, value)
        return layer

    def _slot(self, asset: Asset) -> tuple[Address, int, int] | None:
        """Where the token keeps the sender's balance, and how much PROBE more there adds: it may be kept in shares."""
        if asset not in self._slots:
            self._slots[asset] = None
            with suppress(Unsupported):
                self._slots[asset] = self._find_slot(asset)
        return self._slots[asset]

    def _find_slot(self, asset: Asset) -> tuple[Address, int, int] | None:
        if (held := self._view.balance(asset)) is None:
            return None
        for address, slot in reversed(self._view.slots_read(Address.parse(asset), trc20.balance_of(self._sender))):
            if slot < 2**160:  # Not a hash, so not the entry of one holder.
                continue
            layer = World(self._world)
            layer.slots[address, slot] = min(MAX_UINT256, layer.storage(address, slot) + PROBE)
            with self._view.fork.probing():
                if (rise := (replace(self._view, source=layer).balance(asset) or 0) - held) > 0:
                    return address, slot, rise
        return None


def _least(asset: Asset, low: int, ample: Mapping[Asset, int], passes: Callable[[Mapping[Asset, int]], bool]) -> int:
    """The least of one asset that passes with the others as they are. `ample` passes, and it is usually near `low`."""
    high, width = ample[asset], 1
    while low + width <= high and not passes({**ample, asset: low + width - 1}):
        low, width = low + width, width * 4
    high = min(high, low + width - 1)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if passes({**ample, asset: middle}) else (middle + 1, high)
    return high
