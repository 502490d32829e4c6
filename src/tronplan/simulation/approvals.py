"""Decides who gets an approval that was written for "router".

One that the plan's swaps use up goes to whichever contract pulls their tokens. Which that is, only the swaps can tell.
So a survey goes first: a pass that leaves these approvals out, and gives each swap the allowance that it wants.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tronplan.model.intent import Asset, Step, place
from tronplan.model.plan import Forecast
from tronplan.simulation.script import Script, SimulatedPass, Way
from tronplan.simulation.view import ForkView
from tronplan.tron import trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_UINT256

Holding = tuple[Address | None, Asset]  # A step's own sender, and its token.


@dataclass
class OpenApproval:
    """Steps are given by their numbers."""

    number: int
    reset: int | None  # An approval of zero for "router" just before it, which lets any token take a new allowance.
    swaps: list[int] = field(default_factory=list)


def open_approvals(script: Script) -> list[OpenApproval]:
    """Those that swaps may use up."""
    found: list[OpenApproval] = []
    latest: dict[Holding, OpenApproval] = {}
    resets: dict[Holding, int] = {}
    for number, step in enumerate(script.steps, script.first_number):
        held = step.sender, step.asset
        if step.trade or step.is_router_approval:
            reset = resets.pop(held, None)
        if step.trade and held in latest:
            latest[held].swaps.append(number)
        elif step.grantee:
            if step.is_router_approval or step.grantee in script.names.swap_spenders:
                latest.pop(held, None)
            if step.is_router_approval and step.amount == 0:
                resets[held] = number
            elif step.is_router_approval and step.amount != MAX_UINT256:
                latest[held] = OpenApproval(number, reset)
                found.append(latest[held])
    return [approval for approval in found if approval.swaps]


def for_survey(script: Script, approvals: Sequence[OpenApproval]) -> Script:
    numbers = {n for approval in approvals for n in (approval.number, approval.reset, *approval.swaps) if n}
    return replace(script, surveyed=numbers, trace=False)


def settled(script: Script, approvals: Sequence[OpenApproval], survey: SimulatedPass, view: ForkView) -> Script:
    """The script with each approval's spender, and with that spender for the swaps that use it up."""
    steps, router = dict(enumerate(script.steps, script.first_number)), script.names.router
    forecasts = dict(enumerate(survey.forecasts, script.first_number))
    updates: dict[int, dict[str, object]] = {}
    spenders: dict[int, Address] = {}
    for approval in approvals:
        is_needed = steps[approval.number].as_asked.get("amount") == "needed"
        amount = None if is_needed else forecasts.get(approval.number, Forecast()).amount
        ways = _best_ways(approval, amount, survey.ways)
        spender = ways[0].route.spender if ways else None
        updates[approval.number] = {"spender": spender or router}
        if is_needed and all(isinstance(steps[n].amount, int) or steps[n].amount == "needed" for n in approval.swaps):
            updates[approval.number]["amount"] = max(1, sum(way.route.most_in for way in ways))
        if spender:
            spenders |= dict.fromkeys(approval.swaps[: len(ways)], spender)
        if approval.reset and (not ways or ways[0].approvals == 2):
            updates[approval.reset] = {"spender": spender or router}
    granted: dict[Holding, Address | None] = {}
    for number, step in steps.items():
        if not step.is_router_approval:
            continue
        if step.amount == 0 and number not in updates:
            holders = (granted.pop((step.sender, step.asset), None), *_holders(step, view), router)
            updates[number] = {"spender": next(filter(None, holders))}
        steps[number] = step.model_copy(update=updates.get(number))
        if step.amount != 0:
            granted[step.sender, step.asset] = steps[number].grantee
    return replace(script, steps=list(steps.values()), spenders=spenders)


def left_standing(steps: Sequence[Step], view: ForkView) -> Iterator[str]:
    """A warning for each allowance that an approval of zero for "router" leaves to another contract for swaps."""
    changed = {(step.sender, step.asset, step.grantee) for step in steps if step.grantee}
    for number, step in enumerate(steps, 1):
        for spender in _holders(step, view) if step.is_router_approval and step.amount == 0 else ():
            if (step.sender, step.asset, spender) not in changed:
                changed.add((step.sender, step.asset, spender))
                yield (
                    f"{place(number, step)}: {spender}, another contract for swaps, keeps its allowance of "
                    f"{view.token(step.asset).symbol}. To revoke that too, approve 0 with that address as the spender."
                )


def _best_ways(approval: OpenApproval, amount: int | None, ways: Mapping[int, Sequence[Way]]) -> list[Way]:
    """One for each swap until `amount` is used up, all with the one spender that does best. Empty if it is not."""
    swaps = [ways[number] for number in approval.swaps if number in ways]
    choices = []
    for spender in dict.fromkeys(way.route.spender for way in (swaps[0] if swaps else ())):
        taken: list[Way] = []
        for own in swaps:
            if (way := next((way for way in own if way.route.spender == spender), None)) is None:
                break
            taken.append(way)
            if amount is not None and sum(way.route.most_in for way in taken) >= amount:
                choices.append(taken)
                break
        else:
            # The survey ends at a swap that fails, and the plan will fail there too.
            choices += [taken] if amount is None or len(swaps) < len(approval.swaps) else []

    def rank(taken: list[Way]) -> tuple[bool, bool, bool, int]:
        can_be_set = taken[0].approvals < 2 or approval.reset is not None
        is_enough = amount is None or sum(way.route.amount_in for way in taken) <= amount
        return can_be_set, is_enough, all(way.works for way in taken), sum(way.net_sun for way in taken)

    return max(choices, key=rank, default=[])


def _holders(step: Step, view: ForkView) -> list[Address]:
    token, view = Address.parse(step.asset), view.of(step)
    return [each for each in view.names.swap_spenders if view.number(token, trc20.allowance(view.sender, each))]
