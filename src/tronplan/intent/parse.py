"""JSON in, a checked Intent out. Every mistake is collected, so that one answer can report them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from tronplan.actions.amounts import IntentContext, whole_trx
from tronplan.errors import InputError, Problem
from tronplan.intent.limits import MAX_STEPS, check_size
from tronplan.intent.tidy import TRANSFERS, tidy_step, with_params
from tronplan.model import json_text
from tronplan.model.intent import ACTIONS, Confirmation, Intent, OnFailure, Step, Strategy
from tronplan.model.names import Names
from tronplan.model.request import READ_IF_ABSENT, Read, Reading, ReadWith, Request, Schema, Spelt, integer
from tronplan.model.spelling import same_word, suggestion
from tronplan.tron.address import Address

MAX_IN_FLIGHT = 1_000
MAX_KEY_LENGTH = 200
MAX_ROW = 10**7

_ROW = integer(1, MAX_ROW)


@dataclass(frozen=True)
class Parsed:
    """`intent` is None if there are problems. `steps` then holds those that could be read, by number."""

    intent: Intent | None
    steps: dict[int, Step]
    problems: list[Problem]
    senders: dict[int, object] = field(default_factory=dict)  # Each step's own `from`, as it was written.


def idempotency_key(value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_KEY_LENGTH or not value.isprintable():
        raise InputError(f"an idempotency key is printable text of 1 to {MAX_KEY_LENGTH} characters")
    return value


_KEY = Read(idempotency_key)


def _non_empty_list(value: object) -> list[Any]:
    if isinstance(value, Mapping) and "steps" in value:
        raise InputError("holds a whole intent; give only its list here, and its other fields beside `steps`")
    if not isinstance(value, list | tuple) or not value:
        raise InputError("must be a list of at least one step")
    return list(value)


def _steps_schema() -> Schema:
    def entry(name: str, params: type[Request]) -> Schema:
        own = {"action": {"type": "string", "enum": [name]}, "params": params.json_schema(), "row": _ROW.schema()}
        own["from"] = {"type": "string", "description": "Another wallet; the plan's then pays its fees"}
        return {"type": "object", "properties": own, "required": ["action", "params"], "additionalProperties": False}

    entries = [entry(name, action.request) for name, action in ACTIONS.items()]
    return {"type": "array", "minItems": 1, "maxItems": MAX_STEPS, "items": {"anyOf": entries}}


class IntentRequest(Request):
    """Its context is the function that finds the sender."""

    sender: Annotated[
        Address | None,
        Spelt("from"),
        ReadWith(lambda value, reading: reading.context(value)),
        "A wallet's name or address; default: the configured wallet",
    ] = READ_IF_ABSENT
    resource_strategy: Annotated[
        Strategy,
        Spelt("resource_strategy", "strategy"),
        "Rent once for all steps (default), before each step, or burn TRX",
    ] = "batch_cheapest"
    max_cost_sun: Annotated[
        int | None,
        Spelt("max_cost_trx"),
        Read(lambda value: whole_trx(value, zero=True), {"anyOf": [{"type": "number"}, {"type": "string"}]}),
        "Cap on rent plus burn; default: the cost with no energy at hand, plus 10 % and 1 TRX",
    ] = None
    auto_execute: Annotated[bool, "Execute at once if simulation and policy allow"] = False
    dry_run: Annotated[bool, "Only simulate; wins over auto_execute"] = False
    idempotency_key: Annotated[str | None, _KEY, "A retry with the same key reports the first run"] = None
    again: Annotated[bool, "Really repeat steps that ran in the last 10 minutes"] = False
    max_in_flight: Annotated[
        int,
        Read(integer(1, MAX_IN_FLIGHT), {"type": "integer", "minimum": 1, "maximum": MAX_IN_FLIGHT}),
        "Above 1, neighbouring transfers may share a block",
    ] = 1
    confirmation: Annotated[Confirmation, "What each step waits for"] = "included"
    on_failure: Annotated[OnFailure, "With continue, a transfer that fails is left out and the rest run"] = "stop"
    steps: Annotated[list[Any], Read(_non_empty_list, _steps_schema)]


def tidy_intent(document: object) -> Any:
    """In our own spelling, so that what is stored, and all who read it later, need to know no other."""
    check_size(document)
    document = _loaded(document)
    if isinstance(document, list) and document and all(isinstance(s, Mapping) and "action" in s for s in document):
        document = {"steps": document}
    if not isinstance(document, Mapping):
        return document
    inner = _loaded(document.get("intent"))
    if isinstance(inner, Mapping) and not inner.keys() & document.keys():
        document = {**{name: value for name, value in document.items() if name != "intent"}, **inner}
    tidy = dict(IntentRequest.respelt(document))
    if isinstance(steps := tidy.get("steps"), Mapping) and steps.keys() == {"steps"}:
        tidy["steps"] = steps = steps["steps"]
    if isinstance(steps, Mapping) and "action" in steps:
        tidy["steps"] = [steps]
    if isinstance(tidy.get("steps"), list | tuple) and len(tidy["steps"]) <= MAX_STEPS:
        tidy["steps"] = [tidy_step(step) for step in tidy["steps"]]
    if tidy != document:
        check_size(tidy)
    return tidy


def _loaded(value: object) -> object:
    return json_text.load(value) if isinstance(value, str) and json_text.holds_json(value) else value


def parse_intent(document: object, names: Names, find_sender: Callable[[object], Address]) -> Parsed:
    """`find_sender` is given the `from` field, or None."""
    if not isinstance(document := tidy_intent(document), Mapping):
        raise InputError('An intent is a JSON object, such as {"steps": [{"action": …, "params": {…}}]}.')
    problems: list[Problem] = []

    def find(who: object) -> Address:
        return names.contact(who) or find_sender(who)

    if (request := IntentRequest.read(document, find, problems)) is None:
        return Parsed(None, {}, problems)
    context, steps = IntentContext(names, request.sender), dict[int, Step]()
    for number, entry in enumerate(request.steps, 1):
        own = _own_sender(entry, number, find, problems)
        context.sender = own or request.sender
        if step := _step(entry, number, context, problems):
            steps[number] = step if own in (None, request.sender) else step.model_copy(update={"sender": own})
    if any(step.sender for step in steps.values()):
        message = "cannot be in a plan whose steps have their own `from`, which rents what they need by itself"
        problems += [Problem("VALIDATION_ERROR", message, n, row=step.row) for n, step in steps.items() if step.rental]
        if row := next((step.row for step in steps.values() if step.row), None):  # Tables are compared by wallet.
            message = "a payout table is paid from one wallet, so steps with a `row` cannot have their own `from`"
            problems.append(Problem("VALIDATION_ERROR", message, row=row))
    others = (number for number, step in steps.items() if not step.is_fixed_transfer)
    if request.on_failure == "continue" and (other := next(others, None)):
        message = "is not a transfer of a fixed amount, and only a plan of those can have on_failure: continue"
        problems.append(Problem("VALIDATION_ERROR", message, other, row=steps[other].row))
    if problems:
        return Parsed(None, steps, problems)
    fields = vars(request) | {"steps": tuple(steps.values()), "contacts": names.contacts_in(document)}
    senders = {number: entry["from"] for number, entry in enumerate(request.steps, 1) if "from" in entry}
    return Parsed(Intent(**fields), steps, problems, senders)


def _own_sender(
    entry: object, number: int, find: Callable[[object], Address], problems: list[Problem]
) -> Address | None:
    if not isinstance(entry, Mapping) or "params" not in entry or "from" not in entry:
        return None
    try:
        if entry["from"] is None:  # A slip in a list of senders must not make the sponsor pay.
            raise InputError("must be a wallet's name or address; leave it out for the plan's own wallet")
        return find(entry["from"])
    except InputError as error:
        problems.append(Problem(error.error, error.message, number, "from"))
        return None


def _read_row(value: object, reading: Reading[None]) -> object:
    reading.row = _ROW(value)  # So that the entry's other mistakes name it.
    return reading.row


def _read_action(name: object) -> tuple[type[Step], Mapping[str, str]]:
    """The action, and the parameters that this name for it implies."""
    for own_name, action in ACTIONS.items():
        if isinstance(name, str) and (name == own_name or name in action.aliases):
            return action, action.aliases.get(name, {})
    if same_word(name, TRANSFERS):
        raise InputError(f'{name!r} does not say what is sent; write the amount with its unit, such as "25 USDT"')
    raise InputError(f"unknown action {name!r:.60}{suggestion(name, ACTIONS)}")


def _read_params(value: object) -> object:
    if not isinstance(value, Mapping):
        raise InputError("must be an object")
    return value


class _Entry(Request):
    row: Annotated[int | None, ReadWith(_read_row)] = None
    action: Annotated[tuple[type[Step], Mapping[str, str]], Read(_read_action)]
    params: Annotated[Mapping[str, Any] | None, Read(_read_params, "object")] = READ_IF_ABSENT


def _step(written: object, number: int, context: IntentContext, problems: list[Problem]) -> Step | None:
    if not isinstance(written, Mapping):
        problems.append(Problem("VALIDATION_ERROR", 'must be an object with "action" and "params"', number))
        return None
    entry = {name: value for name, value in with_params(written).items() if name != "from"}
    row, name, params = entry.get("row"), entry.get("action"), entry["params"]
    is_plain = type(name) is str and name in ACTIONS and type(params) is dict and len(entry) == 2 + bool(row)
    if is_plain and (row is None or (type(row) is int and 1 <= row <= MAX_ROW)):
        action = ACTIONS[entry["action"]]  # Running `_Entry` on each step would slow a long payout.
    elif (read := _Entry.read(entry, None, problems, number)) and read.params is not None:
        row, action, params = read.row, read.action[0], {**read.action[1], **read.params}
    else:
        return None
    context.outputs[number] = None  # The request of an action that has an output says so in its `check`.
    request = action.request.read(params, context, problems, number, row)
    step = action.from_request(request, context.names, row) if request else None
    if step and step.grantee:
        context.approvals.add(number)
    return step
