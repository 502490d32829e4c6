"""JSON as people and models write it: perhaps inside a Markdown fence, and never with a field twice."""

import json
import re
from typing import Any

from tronplan.errors import InputError

MAX_NESTING = 32

_FENCE_OPENING = re.compile(r"^[ \t]*```[ \t]*(?:jsonc?[ \t]*)?(?:\r?\n[ \t\r\n]{0,80})?(?=[{\[])", re.M | re.I)
_FENCE_CLOSING = re.compile(r"[}\]]\s{0,80}```[ \t]*\r?$", re.M)


def holds_json(text: str) -> bool:
    """Whether it is meant as an object or a list. It may still be malformed."""
    return text.lstrip().startswith(("{", "[")) or ("```" in text and bool(_FENCE_OPENING.search(text)))


def decoded(data: bytes) -> str:
    """In the encoding that its first bytes show. Raises UnicodeError."""
    return data.decode(json.detect_encoding(data))


def load(text: str) -> Any:
    try:
        document = json.loads(_unfenced(text), object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        raise InputError(f"This is not JSON: {error.msg} at line {error.lineno}, column {error.colno}.") from None
    except ValueError as error:
        raise InputError(f"This is not JSON that can be read: {error!s:.160}") from None
    level = [document]
    for _ in range(MAX_NESTING + 1):
        if not (containers := [item for item in level if isinstance(item, dict | list)]):
            return document
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep()


def too_deep() -> InputError:
    message = f"The intent is nested more than {MAX_NESTING} levels deep."
    return InputError(message, code="LIMIT_EXCEEDED", remedy="Nothing was spent. Split it into smaller intents.")


def _unfenced(text: str) -> str:
    """The words around a fence are left out, but not their lines, so that an error names the right one."""
    if text.lstrip().startswith(("{", "[")) or not (opening := _FENCE_OPENING.search(text)):
        return text
    if not (closing := _FENCE_CLOSING.search(text, opening.end())):
        raise InputError("This is not JSON: its Markdown fence is not closed, so it may have been cut short.")
    if "```" in text[: opening.start()] or "```" in text[closing.end() :]:
        raise InputError("There is more than one Markdown fence, so it is unclear which is meant. Give only one.")
    return "\n" * text.count("\n", 0, opening.end()) + text[opening.end() : closing.start() + 1]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"The field {name[:60]!r} appears twice in one object, so it is unclear which is meant.")
        fields[name] = value
    return fields
