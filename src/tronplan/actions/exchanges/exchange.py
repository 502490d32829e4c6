"""What a swap and its simulation ask of an exchange."""

from typing import NamedTuple, Protocol

from tronplan.ledger.apply import Applied
from tronplan.model.intent import Trade
from tronplan.model.plan import Route
from tronplan.model.view import View
from tronplan.tron.address import Address
from tronplan.tron.chain import Receipt
from tronplan.tron.transaction import Operation

DEFAULT_SLIPPAGE_MILLIONTHS = 5_000
MAX_SLIPPAGE_MILLIONTHS = 500_000
DEADLINE_SECONDS = 300  # Well past the transaction's own expiration, so that it never lands only to revert.


class Path(NamedTuple):
    """From the token that is sold to the one that is bought. TRX is named as wrapped TRX."""

    tokens: tuple[Address, ...]
    fees: tuple[int, ...]  # Of each pool, in millionths.


class SwapTrial(Protocol):
    applied: Applied

    @property
    def arrival(self) -> int:
        """What the sender got, if it succeeded."""


class Rerun(Protocol):
    def __call__(self, route: Route, *, keep: bool = True) -> SwapTrial:
        """Simulates the swap again by this route. The last execution that is kept becomes the step's."""


class Exchange(Protocol):
    VENUE: str
    SLIPPAGE_REVERTS: tuple[str, ...]  # One is in the reason of a swap that its own router reverts for the price.
    UNPAID_REVERTS: tuple[str, ...]  # The same, if it takes an exact output's input before it checks the maximum.
    UNIVERSAL_COMMANDS: tuple[int, int]  # The Universal Router's, for an exact input and for an exact output.
    MAY_FILL_IN_PART: bool  # Whether a pool that runs dry takes less than it is offered.

    def wrapped_trx(self, view: View) -> Address | None:
        """None if this network does not have the exchange."""

    def routers(self, view: View, *, exact_output: bool) -> list[Address]:
        """Its own that can make such a swap, the preferred one first."""

    def fee_tiers(self, sold: Address, bought: Address, view: View) -> list[int]:
        """One for each pool that may trade the pair."""

    def quote(self, path: Path, amount: int, view: View, *, exact_output: bool = False) -> int:
        """What `amount` buys, or with `exact_output` what it costs. Zero where the pools cannot make the trade."""

    def build_call(self, trade: Trade, route: Route, view: View) -> Operation:
        """To its own router. It leaves nothing there, and reverts if less than the minimum arrives."""

    def universal_path(self, route: Route) -> tuple[str, object]:
        """The path as the Universal Router takes it: its ABI type and its value."""

    def fit_route(self, trade: Trade, route: Route, trial: SwapTrial, rerun: Rerun, view: View) -> None:
        """Reruns a swap whose tokens need another call. Raises StepFailed if less than the minimum would arrive."""

    def reported_output(self, receipt: Receipt) -> int: ...

    def pools(self, receipt: Receipt) -> list[Address]: ...


def deadline_seconds(view: View) -> int:
    return (view.time_ms + view.valid_ms) // 1000 + DEADLINE_SECONDS


def path_of(route: Route) -> Path:
    return Path(route.path, route.fees)
