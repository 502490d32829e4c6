"""Ids and sellers' names are a provider's to choose. One that could be read as a sentence is marked as data."""

import re
from typing import Any

from tronplan.tron.text import quoted

_CHOSEN_BY_PROVIDERS = ("provider_order_id", "filled_by", "provider")
_PLAIN = re.compile(r"[A-Za-z0-9_.:-]{1,66}")


def fence_names(value: Any, field: str = "") -> Any:
    if isinstance(value, dict):
        return {name: fence_names(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [fence_names(item) for item in value]
    is_wordy = field in _CHOSEN_BY_PROVIDERS and isinstance(value, str) and not _PLAIN.fullmatch(value)
    return quoted(value) if is_wordy else value
