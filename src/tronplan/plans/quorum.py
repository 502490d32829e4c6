"""Finds that a plan needs signatures from elsewhere, and whether all its transactions can be built beforehand."""

from collections.abc import Sequence

from tronplan.keys.joint import JointWallet
from tronplan.keys.wallet import Wallet
from tronplan.ledger.accounts import Account
from tronplan.model.intent import Intent, place
from tronplan.model.plan import Failure, Plan, Quorum
from tronplan.model.quorum import fewest
from tronplan.tron.amounts import trx_text
from tronplan.tron.transaction import Operation

CANNOT_SIGN_AHEAD = "CANNOT_SIGN_AHEAD"


def with_signers(plan: Plan, wallet: Wallet, account: Account | None, operations: Sequence[Operation]) -> Plan:
    """The plan with why its wallet cannot sign, or with the permission for which signatures must be collected."""
    if refusal := wallet.cannot_sign(account, operations, with_others=isinstance(wallet, JointWallet)):
        return plan.model_copy(update={"failure": plan.failure or refusal})
    permission = account.permission(wallet.address, wallet.permission_id) if account else None
    if not (permission and isinstance(wallet, JointWallet)):
        return plan
    plan = plan.model_copy(update={"intent": plan.intent.model_copy(update={"key": wallet.key})})
    if fewest(permission.weights, permission.threshold, wallet.signers):
        return plan
    warning = "The keys here are too few, so the run will wait for signatures."
    if any(not order.explicit for order in plan.orders):
        warning += (
            f" If a signer sends the transactions, nothing is rented, and they burn {trx_text(plan.burn_only_sun)}."
        )
    quorum, failure = Quorum.of(permission.threshold, permission.weights), _obstacle(plan.intent) or plan.failure
    return plan.model_copy(update={"quorum": quorum, "failure": failure, "warnings": (warning, *plan.warnings)})


def _obstacle(intent: Intent) -> Failure | None:
    if intent.is_sponsored:
        return Failure(
            error=CANNOT_SIGN_AHEAD,
            message="its wallet would sponsor other senders, and what those will lack is not known in time for signing",
            remedy="Choose a sponsor whose keys are here: the plan's `from`, or a sweep's `sponsor`.",
        )
    for number, step in enumerate(intent.steps, 1):
        if number > 1 and step.is_derived and not step.is_empty:
            here = place(number, step).lower()
            return Failure(
                error=CANNOT_SIGN_AHEAD,
                message="its amount depends on the steps before it, and others must sign it before those have run",
                remedy=f"Split the plan before {here}, and give {here} a fixed amount once the first part has run.",
                step=number,
            )
    return None
