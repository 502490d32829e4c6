"""Recipients that look like another address in the plan, the configuration or the wallet's earlier payments."""

import asyncio
from collections.abc import Iterable, Iterator

from tronplan.model.intent import Step
from tronplan.model.plan import Plan
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.hazards import hazard
from tronplan.tron.lookalike import lookalikes


async def with_lookalikes(runtime: Runtime, plan: Plan) -> Plan:
    named = await asyncio.to_thread(list, _recipients(plan))
    addresses = dict.fromkeys(address for _, _, address in named)
    configured = {str(plan.intent.sender), *_configured(runtime)}
    paid = await runtime.store.payees.ending_like(plan, [(step, address) for _, step, address in named])
    twins = await asyncio.to_thread(lookalikes, addresses, [*configured, *paid])

    def warning(address: str) -> str:
        twin = twins[address]
        where = "the configuration" if twin in configured else "this wallet's payments" if twin in paid else "this plan"
        return f"{address} looks like {twin} of {where}, but is another address. Compare every character with the payee"

    found = [hazard("LOOKALIKE_ADDRESS", n, step, warning(address)) for n, step, address in named if address in twins]
    return plan.model_copy(update={"hazards": (*found, *plan.hazards)})


def _recipients(plan: Plan) -> Iterator[tuple[int, Step, str]]:
    for number, step, recipients in plan.payments():
        yield from ((number, step, str(address)) for address in sorted(recipients))
    for number, (step, forecast) in enumerate(zip(plan.intent.steps, plan.forecasts, strict=False), 1):
        if spenders := {str(grant.spender) for grant in forecast.grants if grant.amount}:
            yield from ((number, step, spender) for spender in sorted(spenders))
        elif not step.payee and step.named_recipient not in (None, plan.intent.sender_of(step)):
            yield number, step, str(step.named_recipient)


def _configured(runtime: Runtime) -> Iterable[str]:
    names, policy = runtime.names, runtime.policy.settings
    allowed = [*(policy.allowed_recipients or ()), *(policy.allowed_contracts or ())] if policy else []
    return map(
        str,
        filter(
            None, [*names.accounts, *names.contacts.values(), *names.tokens.values(), *names.swap_spenders, *allowed]
        ),
    )
