"""A request's schema as a model is offered it: short, and in the part of JSON Schema that every model's API takes.

That part has one type for each value, no choices, and no object without fields. Gemini's API refuses the whole list of
tools for one schema outside it. The server takes more than is offered: all of the request's own schema, and any
object or list as JSON text.
"""

from collections.abc import Collection

from tronplan.model.intent import ACTIONS
from tronplan.model.request import Schema

_KEYWORDS = ("type", "description", "enum", "minimum", "maximum", "minItems")
_UNIT_ENDINGS = ("_sun", "_trx", "_base_units")
_NOT_IN_STEPS = ("fee_limit_sun",)
# Of the fields that several actions have, and describe each in its own way.
_STEP_DESCRIPTIONS = {
    "amount": 'With its unit ("100 USDT", "1.5 TRX", "65000 energy"), "all", "use_previous_output", or a share of an '
    'earlier step\'s output: {"from_step": 1, "percent": 60}. An approve also takes "unlimited", or "0" to revoke',
    "call_value": 'With its unit: "1.5 TRX"',
    "token": "A listed symbol (USDT), or the token's address",
}


def offered(schema: Schema, undescribed: Collection[str] = ()) -> Schema:
    """The fields named in `undescribed` lose their descriptions, at any depth."""
    plain = _plain(schema) if schema.get("properties") else {"type": "object", "properties": {}}
    return _without_descriptions(plain, undescribed)


def _plain(schema: Schema) -> Schema:
    if choices := schema.get("anyOf"):
        if all("action" in choice.get("properties", ()) for choice in choices):
            return _plain(_any_step(choices))
        # The description is that of the field, and so of whichever form is offered.
        schema = _one_form(choices) | {key: value for key, value in schema.items() if key != "anyOf"}
    plain = {key: schema[key] for key in _KEYWORDS if key in schema}
    if fields := _with_units(schema):
        plain["properties"] = {name: _plain(field) for name, field in fields.items()}
        if required := [name for name in schema.get("required", ()) if name in plain["properties"]]:
            plain["required"] = required
    elif plain.get("type") == "array":
        plain["items"] = _plain(schema.get("items", {}))
    elif plain.get("type", "object") == "object":
        plain["type"] = "string"
    return plain


def _one_form(choices: list[Schema]) -> Schema:
    """Text, if that is among them, since it can hold any of the others."""
    return next((choice for choice in choices if choice.get("type") == "string"), choices[0])


def _with_units(schema: Schema) -> Schema:
    """Its fields. Beside `amount`, which carries its unit, a model needs no `amount_sun`, unless it is told of one."""
    fields, told = schema.get("properties", {}), schema.get("description", "")
    twins = {name + ending for name in fields for ending in _UNIT_ENDINGS}
    return {
        name: field for name, field in fields.items() if name not in twins or name in told or "description" in field
    }


def _any_step(entries: list[Schema]) -> Schema:
    """One object with the fields of every action, and a description that says which go with which."""
    by_action = {}
    for entry in entries:
        (action,) = entry["properties"]["action"]["enum"]
        keys = ACTIONS[action].request.spellings()
        by_action[action] = {
            # Beside the token's other names, a bare number is base units. Beside `token` it is refused.
            "token" if keys[name] == keys.get("token") else name: field
            for name, field in _with_units(entry["properties"]["params"]).items()
            if name not in _NOT_IN_STEPS
        }
    fields: Schema = {}
    for own in by_action.values():
        fields |= {name: field for name, field in own.items() if name not in fields}
    fields |= {name: {"type": "string", "description": words} for name, words in _STEP_DESCRIPTIONS.items()}
    shared = [name for name in fields if all(name in own for own in by_action.values())]
    lines = [f"{action}: {', '.join(n for n in own if n not in shared) or 'none'}" for action, own in by_action.items()]
    description = ". ".join([*lines, f"Any: {', '.join(shared)}"] if shared else lines)
    params = {"type": "object", "description": description, "properties": fields}
    beside = {name: field for name, field in entries[0]["properties"].items() if name != "row"}
    own = beside | {"action": {"type": "string", "enum": list(by_action)}, "params": params}
    return {"type": "object", "properties": own, "required": entries[0]["required"]}


def _without_descriptions(schema: Schema, names: Collection[str], name: str = "") -> Schema:
    kept = {key: value for key, value in schema.items() if key != "description" or name not in names}
    if "properties" in kept:
        kept["properties"] = {key: _without_descriptions(each, names, key) for key, each in kept["properties"].items()}
    if "items" in kept:
        kept["items"] = _without_descriptions(kept["items"], names)
    return kept
