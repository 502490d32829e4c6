"""Steps that we cannot run ourselves go to the node's own dry run, which sees none of the steps before them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from tronplan.actions.diagnosis import StepFailed
from tronplan.ledger.apply import Applied
from tronplan.model.intent import Asset, Step
from tronplan.model.plan import Forecast
from tronplan.node.api import Call, DryRun
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Block, Receipt
from tronplan.tron.text import quoted


@dataclass
class UnseenChanges:
    """What earlier steps changed that the node, or our fork, has not seen: the last step to change each address."""

    of_node: dict[Address, int] = field(default_factory=dict)
    of_fork: dict[Address, int] = field(default_factory=dict)
    # By sender, from dry runs.
    token_deltas: dict[Address, Counter[Asset]] = field(default_factory=lambda: defaultdict(Counter))
    first_dry_step: int | None = None

    def note(self, number: int, changed: Iterable[Address]) -> None:
        self.of_node.update(dict.fromkeys(changed, number))

    def note_dry_run(self, number: int, forecast: Forecast, parties: Iterable[Address], sender: Address) -> None:
        changed = dict.fromkeys(set(parties) - {sender}, number)
        self.of_node.update(changed)
        self.of_fork.update(changed)
        for change in (change for change in forecast.changes if change.asset != TRX):
            self.token_deltas[change.holder][change.asset] += change.delta
        self.first_dry_step = self.first_dry_step or number


def require_independence(
    step: Step, number: int, reached: Iterable[Address], changed: dict[Address, int], why: str, *, failed: bool
) -> None:
    """A transfer or an approval depends only on a balance, which is checked by arithmetic. Others may need anything."""
    earlier = [changed[address] for address in reached if address in changed]
    if failed and changed:
        earlier = earlier or list(changed.values())
    elif step.is_token_transfer or step.grantee:
        return
    if earlier:
        advice = f"Split the plan after step {number - 1}: execute those steps, then simulate the rest."
        cause = f"{'fails without' if failed else 'may depend on'} what step {max(earlier)} changes"
        raise StepFailed(
            "SPLIT_REQUIRED", f"{cause}, and the two cannot be simulated together: {why}. {advice}", advice
        )


def as_applied(dry_run: DryRun, call: Call, txid: bytes, block: Block, why: str) -> Applied:
    """The node does not report the contract owner's share, so the sender is taken to pay all."""
    if dry_run.outcome == "unsupported":
        raise StepFailed(
            "SIMULATION_UNSUPPORTED",
            f"cannot be simulated here, as {why}; and the node refuses dry runs (vm.supportConstant)",
            "Use a node that has JSON-RPC and vm.supportConstant switched on.",
        )
    results = {"success": "SUCCESS", "revert": "REVERT", "failed": "UNKNOWN"}
    succeeded = dry_run.outcome == "success"
    receipt = Receipt(
        txid,
        block.number,
        block.time_ms,
        energy_total=dry_run.energy,
        vm_result=results[dry_run.outcome],
        message=quoted(dry_run.message),
        return_data=dry_run.output,
        logs=dry_run.logs if succeeded else (),
    )
    return Applied(
        receipt=receipt,
        transfers=((call.caller, call.contract, call.value_sun), *dry_run.transfers) if succeeded else (),
        energy_limit=dry_run.energy,
        trace=None,
        inexact=(f"{why}; the figures are from the node's dry run",),
        touched=(call.contract, *dry_run.parties),
        created_account=False,
    )
