"""Turns amounts in whole tokens into base units, by the decimals that each token states."""

from collections.abc import Iterable

from tronplan.actions.amounts import in_range
from tronplan.errors import InputError, Problem
from tronplan.model.intent import Argument, Asset, Step, Whole
from tronplan.simulation.view import ForkView
from tronplan.tron.address import Address
from tronplan.tron.amounts import to_base_units


def resolve_amounts(steps: Iterable[tuple[int, Step]], view: ForkView) -> tuple[list[Step], list[Problem]]:
    """A step with a problem gets one base unit, so that a speculative pass can still discover what it reads."""
    resolved: list[Step] = []
    problems = []
    for number, step in steps:
        for name, (whole, asset) in step.whole_amounts.items():
            try:
                amount = _base_units(whole, asset, view)
            except InputError as error:
                problems.append(Problem(error.error, error.message, number, name, step.row))
                amount = 1
            step = step.model_copy(update={name: amount})
        if arguments := step.open_arguments:
            try:
                step = step.with_arguments([_whole_argument(each, view) for each in arguments])
            except InputError as error:
                problems.append(Problem(error.error, error.message, number, "parameters", step.row))
                step = step.with_arguments([1] * len(arguments))
        resolved.append(step)
    return resolved, problems


def _whole_argument(argument: Argument, view: ForkView) -> int | None:
    amount, asset = argument.amount, argument.asset
    return _base_units(amount, asset, view) if isinstance(amount, Whole) and asset else None


def _base_units(amount: Whole, asset: Asset, view: ForkView) -> int:
    return in_range(to_base_units(amount.text, _decimals(asset, view)), asset, zero=True)


def _decimals(asset: str, view: ForkView) -> int:
    if (decimals := view.token(asset).decimals) is not None:
        return decimals
    if view.fork.contract(Address.parse(asset)) is None:
        raise InputError(f"the token {asset} is not a contract on this network", code="INVALID_ADDRESS")
    raise InputError(f"the decimals of {asset} cannot be read, so give the amount in base units", code="INVALID_AMOUNT")
