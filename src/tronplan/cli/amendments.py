"""The --skip and --change of `resume`, which name a step, or a row of the table that it came from."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tronplan.errors import InputError
from tronplan.intent.limits import load_json
from tronplan.model.results import StepLabel
from tronplan.tron.text import quoted

_PLACE = re.compile(r"\s*(?:(step|row):)?([0-9]{1,8})\s*")
_CHANGE = re.compile(r"([^.=]+)\.(\w+)=(.*)", re.DOTALL)


def skipped_steps(options: Sequence[str], steps: Sequence[StepLabel]) -> set[int]:
    return {_find(place, steps).step for option in options for place in option.split(",")}


def changed_steps(options: Sequence[str], steps: Sequence[StepLabel]) -> dict[int, dict[str, Any]]:
    changes: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for option in options:
        if not (match := _CHANGE.fullmatch(option)):
            raise InputError(f"--change takes STEP.FIELD=VALUE, such as 2.slippage=1, not {quoted(option, 80)}.")
        step, name, value = _find(match[1], steps), match[2], match[3]
        if name in changes[step.step]:
            raise InputError(f"--change gives {match[1]}.{name} twice.")
        if step.row and name == "amount" and value.strip().isdecimal():
            raise InputError(
                f'A table counts whole tokens and an intent base units, so write "amount={value} {step.symbol}".',
                code="INVALID_AMOUNT",
            )
        is_json = name not in ("memo", "reference", "label") and value.startswith(("{", "["))
        changes[step.step][name] = load_json(value.encode(errors="replace")) if is_json else value
    return dict(changes)


def _find(place: str, steps: Sequence[StepLabel]) -> StepLabel:
    if not (match := _PLACE.fullmatch(place)):
        raise InputError(f"{quoted(place, 40)} names no step: write 3, or row:212 for a row of a table.")
    kind, number = match[1], int(match[2])
    if kind is None and steps[0].row:
        raise InputError(
            f"This plan came from a table, so {number} could be a row or a step: write row:{number} or step:{number}."
        )
    for step in steps:
        if number == (step.row if kind == "row" else step.step):
            return step
    raise InputError(f"This run has no {kind or 'step'} {number}.")
