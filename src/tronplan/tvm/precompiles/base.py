"""What every precompile has in common."""

from collections.abc import Callable
from typing import NamedTuple

from tronplan.tvm.features import Features
from tronplan.tvm.frame import Environment


class BadInput(Exception):
    """The call fails and its whole budget is lost. `output` still reaches the caller's memory."""

    def __init__(self, output: bytes = b"") -> None:
        self.output = output


class Precompile(NamedTuple):
    price: Callable[[bytes, Features], int]
    run: Callable[[bytes, Environment], bytes]
    switch: str = ""  # A field of Features.
