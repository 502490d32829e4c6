"""The input and the output of one pass over a list of steps."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from tronplan.keys.wallet import Wallet
from tronplan.ledger.world import World
from tronplan.model.intent import Asset, Step
from tronplan.model.names import Names
from tronplan.model.plan import Failure, Forecast, Funding, Route
from tronplan.model.results import TraceFrame
from tronplan.model.run import SignedAhead
from tronplan.node.fork import Key
from tronplan.simulation.loans import Loan
from tronplan.tron.address import Address
from tronplan.tron.transaction import Operation, Resource


@dataclass(frozen=True)
class Script:
    """The steps to simulate: a whole intent, or the next few of a run."""

    sender: Address
    steps: Sequence[Step]
    names: Names
    permission_id: int = 0
    first_number: int = 1
    routes: Mapping[int, Route] = field(default_factory=dict)  # By step, where a plan has fixed them.
    outputs: Mapping[int, Mapping[Asset, int]] = field(default_factory=dict)  # Of the steps that have run.
    done: Collection[int] = ()  # Steps that have run, and are passed over.
    carries_on: bool = False  # A step that fails is left out, and the pass goes on.
    failed: Mapping[int, Failure] = field(default_factory=dict)  # Steps that are left out without being tried.
    is_wave: bool = False  # The steps are of several plans, so a step's number means nothing to their owners.
    is_behind_others: bool = False  # Runs of the same wallet come before it.
    signed_ahead: Mapping[int, SignedAhead] = field(default_factory=dict)
    valid_ms: int = 0  # Of transactions that are built to be exported.
    same_block: bool = False
    trace: bool = False
    finds_empty: bool = False  # Only a new plan does. For one that runs, a balance that is gone is a failure.
    energy_price_sun: Fraction | None = None  # What more energy costs the sender, if less than burning it.
    is_new: bool = False  # No plan has yet settled who gets an approval for "router". `approvals.py` sets the rest.
    surveyed: Collection[int] = ()
    spenders: Mapping[int, Address] = field(default_factory=dict)  # By swap, whose allowance it is to use up.
    is_sponsored: bool = False  # Some steps of its plan have their own senders, whom `sender` supplies.
    wallets: Mapping[Address, Wallet] = field(default_factory=dict)  # Those of the senders that are the operator's.

    def of(self, step: Step) -> "Script":
        """As it is for that step's sender."""
        if not step.sender:
            return self
        key = self.wallets.get(step.sender) or step.key
        return replace(self, sender=step.sender, permission_id=key.permission_id if key else 0)


@dataclass(frozen=True)
class Way:
    """One route of a swap through one router, as it did when it was tried."""

    route: Route
    amount_out: int
    approvals: int  # How many it needs first.
    works: bool = False
    cost_sun: int = 0
    approval_cost_sun: int = 0
    net_sun: int = 0  # Its price and its `cost_sun`, against the best quote at no cost. So it is at most zero.


@dataclass
class SimulatedPass:
    """Ends with the first step that failed, unless its script carries on."""

    steps: Sequence[Step] = ()  # The script's, with their spenders settled.
    forecasts: list[Forecast] = field(default_factory=list)
    ways: dict[int, list[Way]] = field(default_factory=dict)  # Of each swap that had a choice, the best first.
    permit_digests: dict[int, bytes] = field(default_factory=dict)  # Of the operations that have a blank signature.
    operations: dict[int, Operation] = field(default_factory=dict)
    traces: dict[int, TraceFrame] = field(default_factory=dict)
    empty: set[int] = field(default_factory=set)  # Transfers of "all" that found none, and were passed over.
    burn_only_sun: int = 0
    balance_left_sun: int = 0
    loan_costs_sun: list[int] = field(default_factory=list)  # Of each loan with its return, in order.
    funding_fees_sun: list[int] = field(default_factory=list)
    sponsor_lacks_sun: int = 0  # For those fundings.
    added: Counter[Asset] = field(default_factory=Counter)  # To the wallet, in a pass with a `deposit`.
    shared_reads: set[Key] = field(default_factory=set)  # What others may be changing while we read.
    reads_by_kind: dict[str, set[Key]] = field(default_factory=dict)
    has_carried_on: bool = False  # To its end, so no failure is that of the whole pass.
    world: World | None = None  # What its steps wrote, if they share a block.

    @property
    def failure(self) -> Failure | None:
        return self.forecasts[-1].failure if self.forecasts and not self.has_carried_on else None


@dataclass(frozen=True)
class Supply:
    """What the sender has to pay with. With no `measured` pass to go by, energy and bandwidth are unlimited."""

    measured: SimulatedPass | None = None
    deliveries: Mapping[int, Sequence[tuple[Resource, int]]] = field(default_factory=dict)  # Before each step.
    fundings: Mapping[int, Sequence[Funding]] = field(default_factory=dict)  # Likewise.
    loans: Mapping[int, Sequence[Loan]] = field(default_factory=dict)  # Likewise, and taken back after the last.
    kept_sun: int = 0  # Of its TRX, what the steps must leave for the return of a loan that is out already.
    deposit: Mapping[Asset, int] | None = None  # If given, the wallet gets this, and whatever a step still lacks.
