"""The JSON Schema of an intent, in its own spellings. The parser also takes some of MERX's, and has the last word."""

import json
from typing import Any

from tronplan.actions import ACTIONS
from tronplan.intent.limits import MAX_STEPS
from tronplan.intent.parse import MAX_IN_FLIGHT

_AMOUNT = {
    "description": 'Whole tokens with the symbol ("100 USDT"), base units ("100000000"), "all", '
    '"use_previous_output", or a share of an earlier step\'s output. A bare decimal is refused.',
    "anyOf": [
        {"type": "string"},
        {"type": "integer"},
        {
            "type": "object",
            "properties": {"from_step": {"type": "integer", "minimum": 1}, "percent": {"type": "number"}},
            "required": ["from_step"],
            "additionalProperties": False,
        },
    ],
}

_OPTIONS: dict[str, Any] = {
    "resource_strategy": {
        "enum": ["batch_cheapest", "per_step", "no_resources"],
        "description": "Rent once for all steps (default), before each step, or burn TRX",
    },
    "from": {"type": "string", "description": "A wallet's name or address; default: the configured wallet"},
    "max_cost_trx": {
        "type": ["number", "string"],
        "description": "Cap on rent plus burn; default: the estimate plus 10 % and 1 TRX",
    },
    "auto_execute": {"type": "boolean", "description": "Execute at once if simulation and policy allow"},
    "dry_run": {"type": "boolean", "description": "Only simulate; wins over auto_execute"},
    "idempotency_key": {"type": "string", "description": "A retry with the same key reports the first run"},
    "again": {"type": "boolean", "description": "Really repeat steps that ran in the last 10 minutes"},
    "max_in_flight": {
        "type": "integer",
        "minimum": 1,
        "maximum": MAX_IN_FLIGHT,
        "description": "Above 1, neighbouring transfers may share a block",
    },
    "confirmation": {"enum": ["included", "solidified"], "description": "What each step waits for"},
}


def intent_schema() -> dict[str, Any]:
    steps = [
        _closed(
            {
                "action": {"const": name},
                "params": _closed(action.PARAMS, action.REQUIRED),
                "row": {"type": "integer"},
            },
            ("action", "params"),
        )
        for name, action in ACTIONS.items()
    ]
    properties = {"steps": {"type": "array", "minItems": 1, "maxItems": MAX_STEPS, "items": {"anyOf": steps}}}
    return _closed(properties | _OPTIONS, ("steps",)) | {"$defs": {"amount": _AMOUNT}}


def _closed(properties: dict[str, Any], required: tuple[str, ...]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


if __name__ == "__main__":
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A tronplan intent"}
    print(json.dumps(header | intent_schema(), indent=2))
