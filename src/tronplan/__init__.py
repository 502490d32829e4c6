"""Simulate a whole TRON plan, rent its energy in one order, and execute each step at most once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tronplan.errors import Error

if TYPE_CHECKING:
    from tronplan.client.public import AsyncClient, Client
    from tronplan.keys.signer import Signer
    from tronplan.model.results import ExecutionResult, Prices, SimulationResult

__all__ = ["AsyncClient", "Client", "Error", "ExecutionResult", "Prices", "Signer", "SimulationResult"]

# Loaded on first use, so that `tronplan --help` pays for none of them.
_HOMES = {
    "AsyncClient": "client.public",
    "Client": "client.public",
    "ExecutionResult": "model.results",
    "Prices": "model.results",
    "Signer": "keys.signer",
    "SimulationResult": "model.results",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tronplan' has no attribute {name!r}")
    return getattr(import_module(f"tronplan.{_HOMES[name]}"), name)
