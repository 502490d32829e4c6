"""Marks an HTTP request as the operator's. Until then, all that it costs is charged to callers without the token."""

from collections.abc import Mapping, MutableMapping
from typing import Any

from tronplan.node.share import current_share

_MARK = "is_operator"


def mark_as_operators(scope: MutableMapping[str, Any]) -> None:
    scope.setdefault("state", {})[_MARK] = True
    current_share.set(None)


def is_operators(scope: Mapping[str, Any]) -> bool:
    return _MARK in scope.get("state", ())
