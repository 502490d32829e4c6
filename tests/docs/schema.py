"""Prints the JSON Schema of an intent, for `make schema`."""

import json

from tronplan.intent.parse import IntentRequest

HEADER = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A tronplan intent"}

print(json.dumps(HEADER | IntentRequest.json_schema(), indent=2))
