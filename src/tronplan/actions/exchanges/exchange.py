"""What a swap and its simulation ask of an exchange."""

from typing import Protocol

from tronplan.ledger.apply import Applied
from tronplan.model.intent import Asset, Trade
from tronplan.model.plan import Route
from tronplan.model.view import View
from tronplan.tron.address import Address
from tronplan.tron.chain import Receipt
from tronplan.tron.transaction import Operation

DEFAULT_SLIPPAGE_MILLIONTHS = 5_000
MAX_SLIPPAGE_MILLIONTHS = 500_000


class SwapTrial(Protocol):
    applied: Applied

    @property
    def arrival(self) -> int:
        """What the sender got, if it succeeded."""


class Rerun(Protocol):
    def __call__(self, route: Route, *, keep: bool = True) -> SwapTrial:
        """Simulates the swap again by this route. The last execution that is kept becomes the step's."""


class Exchange(Protocol):
    SLIPPAGE_REVERT: str  # In the reason of a swap that reverts for its minimum.

    def best_route(self, trade: Trade, amount: int, view: View) -> tuple[Route, int]:
        """Its route that gives most, and what that gives. Raises StepFailed if it has none."""

    def quote(self, router: Address, path: tuple[Address, ...], amount: int, view: View) -> int: ...

    def price_sun(self, router: Address, asset: Asset, amount: int, view: View) -> int:
        """What so much of a token sells for, or zero."""

    def build_call(self, trade: Trade, route: Route, view: View) -> Operation: ...

    def fit_route(self, trade: Trade, route: Route, trial: SwapTrial, rerun: Rerun, view: View) -> None:
        """Reruns a swap whose tokens need another call. Raises StepFailed if less than the minimum would arrive."""

    def reported_output(self, receipt: Receipt) -> int: ...

    def pools(self, receipt: Receipt) -> list[Address]: ...
