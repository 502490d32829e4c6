"""Addition, multiplication and pairing on the BN128 curve."""

from functools import lru_cache
from typing import Any

from tronplan.tron.imports import import_keeping_recursion_limit
from tronplan.tvm.features import Features
from tronplan.tvm.frame import Environment
from tronplan.tvm.precompiles.base import BadInput
from tronplan.tvm.words import padded

_PAIR_BYTES = 192


def add(data: bytes, context: Environment) -> bytes:
    curve = _curve()
    context.count(600)
    return _encode(curve.add(_g1(data, 0), _g1(data, 64)))


def multiply(data: bytes, context: Environment) -> bytes:
    curve = _curve()
    context.count(30_000)
    return _encode(curve.multiply(_g1(data, 0), int.from_bytes(padded(data, 64, 32))))


def pairing_price(data: bytes, _: Features) -> int:
    return 45_000 + 34_000 * (len(data) // _PAIR_BYTES)


def pairing(data: bytes, context: Environment) -> bytes:
    if len(data) % _PAIR_BYTES:
        raise BadInput
    if data:
        context.count(200_000 * (1 + len(data) // _PAIR_BYTES))
    return int(not data or _product_is_one(data)).to_bytes(32)


@lru_cache(maxsize=64)
def _product_is_one(data: bytes) -> bool:
    """Cached because a plan runs each step several times."""
    curve = _curve()
    pairs = [(_g2(data, offset + 64), _g1(data, offset)) for offset in range(0, len(data), _PAIR_BYTES)]
    product = curve.FQ12.one()
    for pair in pairs:
        product *= curve.pairing(*pair, final_exponentiate=False)
    return bool(curve.final_exponentiate(product) == curve.FQ12.one())


def _g1(data: bytes, offset: int) -> Any:
    curve = _curve()
    x, y = _coordinates(data, offset, 2)
    point = (curve.FQ(x), curve.FQ(y), curve.FQ.one()) if x or y else curve.Z1
    if not curve.is_on_curve(point, curve.b):
        raise BadInput
    return point


def _g2(data: bytes, offset: int) -> Any:
    curve = _curve()
    x_imaginary, x_real, y_imaginary, y_real = coordinates = _coordinates(data, offset, 4)
    if not any(coordinates):
        return curve.Z2
    point = (curve.FQ2([x_real, x_imaginary]), curve.FQ2([y_real, y_imaginary]), curve.FQ2.one())
    if not curve.is_on_curve(point, curve.b2) or not curve.is_inf(curve.multiply(point, curve.curve_order)):
        raise BadInput
    return point


def _coordinates(data: bytes, offset: int, count: int) -> list[int]:
    curve = _curve()
    coordinates = [int.from_bytes(padded(data, offset + 32 * n, 32)) for n in range(count)]
    if max(coordinates) >= curve.field_modulus:
        raise BadInput
    return coordinates


def _encode(point: Any) -> bytes:
    curve = _curve()
    if curve.is_inf(point):
        return bytes(64)
    return b"".join(int(coordinate).to_bytes(32) for coordinate in curve.normalize(point))


def _curve() -> Any:
    """Imported on first use: it takes half a second, and few contracts need it."""
    return import_keeping_recursion_limit("py_ecc.optimized_bn128")
