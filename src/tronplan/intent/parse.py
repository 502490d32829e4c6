"""JSON in, a checked Intent out. Every mistake is collected, so that one answer can report them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tronplan.actions import ACTIONS
from tronplan.actions.amounts import Context, whole_trx
from tronplan.actions.fields import Fields, boolean, integer, one_of, suggestion
from tronplan.errors import InputError, Problem
from tronplan.intent.limits import check_size
from tronplan.model.intent import Intent, Step
from tronplan.model.names import Names
from tronplan.tron.address import Address

MAX_IN_FLIGHT = 1_000
MAX_KEY_LENGTH = 200

# MERX's names for the same actions, and what each implies.
_OTHER_NAMES: dict[str, tuple[str, dict[str, str]]] = {
    "approve_trc20": ("approve", {}),
    "buy_energy": ("buy_resource", {"resource_type": "energy"}),
    "buy_bandwidth": ("buy_resource", {"resource_type": "bandwidth"}),
}


@dataclass(frozen=True)
class Parsed:
    """`intent` is None if there are problems. `steps` then holds those that could be read, by number."""

    intent: Intent | None
    steps: dict[int, Step]
    problems: list[Problem]


def parse_intent(document: object, names: Names, find_sender: Callable[[object], Address]) -> Parsed:
    """`find_sender` is given the `from` field, or None."""
    check_size(document)
    if not isinstance(document, Mapping):
        raise InputError('An intent is a JSON object, such as {"steps": [{"action": …, "params": {…}}]}.')
    problems: list[Problem] = []
    fields = Fields(document, problems)
    sender = fields.optional(find_sender, "from")
    if not fields.has("from"):
        try:
            sender = find_sender(None)
        except InputError as error:
            fields.note("from", error.message, error.error)
    options = {
        "resource_strategy": fields.optional(
            one_of("batch_cheapest", "per_step", "no_resources"), "resource_strategy", "strategy"
        ),
        "max_cost_sun": fields.optional(lambda value: whole_trx(value, zero=True), "max_cost_trx"),
        "auto_execute": fields.optional(boolean, "auto_execute"),
        "dry_run": fields.optional(boolean, "dry_run"),
        "idempotency_key": fields.optional(idempotency_key, "idempotency_key"),
        "again": fields.optional(boolean, "again"),
        "max_in_flight": fields.optional(integer(1, MAX_IN_FLIGHT), "max_in_flight"),
        "confirmation": fields.optional(one_of("included", "solidified"), "confirmation"),
    }
    entries = fields.required(_non_empty_list, "steps") or []
    fields.refuse_unknown()
    context = Context(names, sender)
    read = ((number, _step(entry, number, context, problems)) for number, entry in enumerate(entries, 1))
    steps = {number: step for number, step in read if step}
    if problems or sender is None:
        return Parsed(None, steps, problems)
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    return Parsed(Intent(sender=sender, steps=tuple(steps.values()), **given), steps, [])


def idempotency_key(value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_KEY_LENGTH or not value.isprintable():
        raise InputError(f"an idempotency key is printable text of 1 to {MAX_KEY_LENGTH} characters")
    return value


def params_of(entry: Mapping[str, Any]) -> Any:
    """A step's parameters, whether under `params` or, as MERX also allows, beside `action`."""
    return entry["params"] if "params" in entry else {k: v for k, v in entry.items() if k not in ("action", "row")}


def _non_empty_list(value: object) -> list[Any]:
    if not isinstance(value, list | tuple) or not value:
        raise InputError("must be a list of at least one step")
    return list(value)


def _step(entry: object, number: int, context: Context, problems: list[Problem]) -> Step | None:
    if not isinstance(entry, Mapping):
        problems.append(Problem("VALIDATION_ERROR", 'must be an object with "action" and "params"', number))
        return None
    outer = Fields(entry, problems, number)
    outer.row = outer.optional(integer(1, 10**7), "row")
    name = outer.required(_action_name, "action")
    if outer.spelling("params", required=False) or "params" in entry:
        outer.refuse_unknown()
    if not isinstance(params := params_of(entry), Mapping):
        outer.note("params", "must be an object")
        return None
    if name is None:
        return None
    action, implied = _OTHER_NAMES.get(name, (name, {}))
    fields = Fields({**implied, **params}, problems, number, outer.row)
    if action not in ("swap", "call_contract"):
        context.outputs[number] = None
    step: Step | None = ACTIONS[action].parse(fields, context)
    fields.refuse_unknown()
    return step


def _action_name(value: object) -> str:
    if not isinstance(value, str) or (value not in ACTIONS and value not in _OTHER_NAMES):
        raise InputError(f"unknown action {value!r:.60}{suggestion(value, ACTIONS)}")
    return value
