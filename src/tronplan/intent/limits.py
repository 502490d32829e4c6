"""The stated limits on an intent, checked before anything else is done with it."""

import json
from typing import Any

from tronplan.errors import InputError

MAX_STEPS = 10_000
MAX_INTENT_BYTES = 8 * 1024 * 1024
MAX_NESTING = 32


def load_json(data: bytes) -> Any:
    if len(data) > MAX_INTENT_BYTES:
        raise _too_large()
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise _too_deep() from None
    except json.JSONDecodeError as error:
        raise InputError(f"This is not JSON: {error.msg} at line {error.lineno}, column {error.colno}.") from None
    except ValueError as error:
        raise InputError(f"This is not JSON that can be read: {error!s:.160}") from None


def check_size(document: object) -> None:
    steps = document.get("steps") if isinstance(document, dict) else None
    if isinstance(steps, list) and len(steps) > MAX_STEPS:
        raise _exceeded(f"The intent has {len(steps):,} steps; the limit is {MAX_STEPS:,}.")
    level, values = [document], 0
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            break
        if (values := values + sum(map(len, containers))) > MAX_INTENT_BYTES // 2:
            raise _too_large()
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    else:
        raise _too_deep()
    try:
        size = len(json.dumps(document, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode())
    except (TypeError, ValueError) as error:
        raise InputError(f"The intent is not plain JSON: {error!s:.160}") from None
    if size > MAX_INTENT_BYTES:
        raise _too_large()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"The field {name[:60]!r} appears twice in one object, so it is unclear which is meant.")
        fields[name] = value
    return fields


def _too_large() -> InputError:
    return _exceeded(f"The intent is larger than the limit of {MAX_INTENT_BYTES // 2**20} MiB.")


def _too_deep() -> InputError:
    return _exceeded(f"The intent is nested more than {MAX_NESTING} levels deep.")


def _exceeded(message: str) -> InputError:
    return InputError(message, code="LIMIT_EXCEEDED", remedy="Nothing was spent. Split it into smaller intents.")
