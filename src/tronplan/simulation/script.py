"""The input and the output of one pass over a list of steps."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from tronplan.ledger.world import World
from tronplan.model.intent import Asset, Step
from tronplan.model.names import Names
from tronplan.model.plan import Failure, Forecast, Route
from tronplan.model.results import TraceFrame
from tronplan.node.fork import Key
from tronplan.simulation.lending import Loan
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
    same_block: bool = False
    trace: bool = False
    finds_empty: bool = False  # Only a new plan does. For one that runs, a balance that is gone is a failure.


@dataclass
class SimulatedPass:
    """Ends with the first step that failed, unless its script carries on."""

    forecasts: list[Forecast] = field(default_factory=list)
    operations: dict[int, Operation] = field(default_factory=dict)
    traces: dict[int, TraceFrame] = field(default_factory=dict)
    empty: set[int] = field(default_factory=set)  # Transfers of "all" that found none, and were passed over.
    burn_only_sun: int = 0
    balance_left_sun: int = 0
    loan_burns_sun: list[int] = field(default_factory=list)  # Of each delegation with its return, in order.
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
    loans: Mapping[int, Sequence[Loan]] = field(default_factory=dict)  # Likewise, and taken back after the last.
    deposit: Mapping[Asset, int] | None = None  # If given, the wallet gets this, and whatever a step still lacks.
