"""A plan or a rule keeps the address that each contact had when it was made, so no change to one redirects it."""

from collections.abc import Iterator, Mapping

from tronplan.model.names import Names, contact_key, strings_in
from tronplan.model.plan import Plan
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address


async def of_first_call(runtime: Runtime, document: object) -> Mapping[str, Address]:
    """Those of the run that has the document's idempotency key. With them, a retry is still the same steps."""
    key = document.get("idempotency_key") if isinstance(document, Mapping) else None
    if not (runtime.names.contacts and isinstance(key, str) and key.isprintable()):
        return {}
    for chain_id, run_id, _ in await runtime.store.admission.bound_to(key):
        if chain_id == await runtime.chain_id():
            return (await runtime.store.plans.get(run_id)).plan.intent.contacts
    return {}


def changed(kept: Mapping[str, Address], names: Names, within: object = None) -> list[str]:
    """The names that now stand for another address, or for none; with `within`, only those that it mentions."""
    mentioned = kept if within is None else set(map(contact_key, strings_in(within)))
    return [name for name, address in kept.items() if name in mentioned and names.contact(name) != address]


def with_contact_names(plan: Plan, names: Names) -> Plan:
    kept = plan.intent.contacts
    warnings = [
        f"The contact {name} has been changed or removed. Here it still stands for {kept[name]}."
        for name in changed(kept, names)
    ]
    by_address = {address: name for name, address in reversed([*names.contacts.items()])}
    shown = {str(each): by_address[each] for each in _addresses(plan) if each in by_address} if by_address else {}
    return plan.model_copy(update={"contact_names": shown, "warnings": (*warnings, *plan.warnings)})


def _addresses(plan: Plan) -> Iterator[Address]:
    for step in plan.intent.steps:
        yield from filter(None, (step.named_recipient, step.grantee, step.callee))
    for forecast in plan.forecasts:
        yield from (change.holder for change in forecast.changes)
        yield from (grant.spender for grant in forecast.grants)
