"""What a name or a value stands for when it is not written as we write it, and can be read in only one way.

A slip of the keyboard is never taken. It only gets a hint.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from tronplan.model import json_text

# Other people's words for our fields. Each stands for the first of ours that a request has.
_SYNONYMS = {
    ("recipient", "recipient_address", "receiver", "receiver_address", "destination"): ("to", "target_address"),
    ("to", "to_address"): ("target_address",),
    ("sender", "sender_address", "from_address"): ("from",),
    ("account", "owner", "owner_address", "wallet", "wallet_address"): ("address",),
    ("token_address", "token_contract", "contract", "contract_address"): ("contract_address", "token_address", "token"),
    ("symbol", "token_symbol", "asset", "currency"): ("token",),
    ("token_in", "input_token", "sell_token"): ("from_token",),
    ("token_out", "output_token", "buy_token"): ("to_token",),
    ("amount_in",): ("amount",),
    ("slippage_percent",): ("slippage",),
    ("spender_address",): ("spender",),
    ("function", "function_signature", "signature", "method"): ("function_selector",),
    ("args", "arguments"): ("parameters",),
    ("calldata",): ("data",),
    ("resource",): ("resource_type",),
    ("intent_id",): ("plan_id",),
    ("transaction_hash", "transaction_id", "hash"): ("tx_hash",),
}
# A word in a field's name that gives its unit, and how a value may repeat that unit.
_UNITS = {
    **dict.fromkeys(("percent", "slippage"), ("%", "percent")),
    **dict.fromkeys(("sec", "seconds"), ("s", "sec", "second", "seconds")),
    "minutes": ("min", "minute", "minutes"),
    "hours": ("h", "hour", "hours"),
    **{unit: (unit,) for unit in ("sun", "energy", "bandwidth")},
}
_WITH_UNIT = re.compile(r"\s?([0-9]{1,80}(?:\.[0-9]{1,80})?)\s?(%|[A-Za-z]{1,9})\s?")
_MAX_NAME_LENGTH = 60


def _form(name: str) -> str:
    """The same for dry_run, dryRun and "Dry run"."""
    return name[:_MAX_NAME_LENGTH].lower().replace("_", "").replace("-", "").replace(" ", "")


_OURS_BY_FORM = {_form(word): ours for words, ours in _SYNONYMS.items() for word in words}


def same_word(written: object, words: Collection[str]) -> str | None:
    """The one that differs only in case and separators."""
    if not isinstance(written, str) or len(written) > _MAX_NAME_LENGTH:
        return None
    form = _form(written)
    return written if written in words else next((word for word in words if _form(word) == form), None)


def field_meant(written: object, fields: Collection[str]) -> str | None:
    synonyms = _OURS_BY_FORM.get(_form(str(written)), ())
    return same_word(written, fields) or next((name for name in synonyms if name in fields), None)


def has_unit(name: str) -> bool:
    return any(word in _UNITS for word in name.split("_"))


def without_unit(value: object, name: str) -> object:
    """The number of "1%" or "2 hours", if that is the unit which the field's name gives."""
    if isinstance(value, str) and (match := _WITH_UNIT.fullmatch(value)):
        units = next((_UNITS[word] for word in reversed(name.split("_")) if word in _UNITS), ())
        return match[1] if match[2].lower() in units else value
    return value


def as_typed(value: object, schema: Mapping[str, Any]) -> object:
    """The value in the type that the schema gives. Any other is left for its field to refuse."""
    kind = schema.get("type")
    if isinstance(value, str):
        kinds = {kind, *(choice.get("type") for choice in schema.get("anyOf", ()))}
        if kinds & {"object", "array"} and json_text.holds_json(value):
            value = json_text.load(value)
        elif kind == "boolean":
            return {"true": True, "false": False}.get(value.strip().lower(), value)
        elif "enum" in schema and value.lower() not in schema["enum"]:
            return same_word(value, schema["enum"]) or value
    if kind == "array" and schema.get("items", {}).get("type") == {str: "string", int: "integer"}.get(type(value), ""):
        return [value]
    return value


def suggestion(word: object, choices: Collection[str]) -> str:
    """Names one choice only for a slip of one letter. A word that is merely like another often means something else."""
    meant = mistyped(word, choices)
    return f"; did you mean {meant}?" if meant else f"; expected one of {', '.join(choices) or 'none'}"


def mistyped(word: object, choices: Collection[str]) -> str | None:
    form = _form(word) if isinstance(word, str) else ""
    close = [choice for choice in choices if _is_slip(form, _form(choice))]
    may_be_cut_short = any(_form(other).startswith(form) for other in choices if other not in close)
    return close[0] if len(close) == 1 and not may_be_cut_short else None


def _is_slip(written: str, meant: str) -> bool:
    """One letter more, less, wrong or out of turn. Another digit makes another name, as in trc10."""
    if re.findall(r"\d", written) != re.findall(r"\d", meant):
        return False
    start = next((n for n, pair in enumerate(zip(written, meant, strict=False)) if pair[0] != pair[1]), None)
    if start is None:
        return abs(len(written) - len(meant)) <= 1
    left, right = written[start:], meant[start:]
    return left[1:] in (right, right[1:]) or left == right[1:] or left == right[1::-1] + right[2:]
