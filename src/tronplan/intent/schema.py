"""The JSON Schema of an intent, in its own spellings. The parser also takes some of MERX's, and has the last word."""

import json
from typing import Any

from tronplan.intent.parse import IntentRequest


def intent_schema() -> dict[str, Any]:
    return IntentRequest.json_schema()


if __name__ == "__main__":
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A tronplan intent"}
    print(json.dumps(header | intent_schema(), indent=2))
