"""The stated limits on an intent, checked before anything else is done with it."""

import json
from typing import Any

from tronplan.errors import InputError
from tronplan.model import json_text

MAX_STEPS = 10_000
MAX_INTENT_BYTES = 8 * 1024 * 1024


def load_json(data: bytes) -> Any:
    if len(data) > MAX_INTENT_BYTES:
        raise _too_large()
    try:
        return json_text.load(json_text.decoded(data))
    except UnicodeError as error:
        raise InputError(f"This is not JSON that can be read: {error!s:.160}") from None


def check_size(document: object) -> None:
    steps = document.get("steps") if isinstance(document, dict) else None
    if isinstance(steps, list) and len(steps) > MAX_STEPS:
        raise _exceeded(f"The intent has {len(steps):,} steps; the limit is {MAX_STEPS:,}.")
    level, values = [document], 0
    for _ in range(json_text.MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            break
        if (values := values + sum(map(len, containers))) > MAX_INTENT_BYTES // 2:
            raise _too_large()
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    else:
        raise json_text.too_deep()
    try:
        size = len(json.dumps(document, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode())
    except (TypeError, ValueError) as error:
        raise InputError(f"The intent is not plain JSON: {error!s:.160}") from None
    if size > MAX_INTENT_BYTES:
        raise _too_large()


def _too_large() -> InputError:
    return _exceeded(f"The intent is larger than the limit of {MAX_INTENT_BYTES // 2**20} MiB.")


def _exceeded(message: str) -> InputError:
    return InputError(message, code="LIMIT_EXCEEDED", remedy="Nothing was spent. Split it into smaller intents.")
