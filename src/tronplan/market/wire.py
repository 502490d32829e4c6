"""Reading a provider's JSON: exact numbers however they are spelled, and text that is safe to show."""

import json
import math
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import cache, cached_property
from typing import Annotated, Any, TypeVar, cast

import pydantic
from pydantic import AfterValidator, BaseModel, ConfigDict, PlainValidator, ValidationError, model_validator

from tronplan.market.provider import ProviderError
from tronplan.model.settings import ProviderSettings
from tronplan.tron.text import clean

_MAX_DIGITS = 18
_MAX_DECIMAL_PLACES = 40


def _number(value: object) -> Fraction:
    if isinstance(value, bool) or not isinstance(value, int | str | Decimal):
        raise ValueError("not a number")
    try:
        number = Decimal(value)
    except InvalidOperation:
        raise ValueError("not a number") from None
    # The exponent is bounded first: expanding 1e999999999 would take for ever.
    if not number.is_finite() or not -_MAX_DECIMAL_PLACES <= number.adjusted() < _MAX_DIGITS or number < 0:
        raise ValueError("out of range")
    return Fraction(number)


def _positive(number: Fraction) -> Fraction:
    if not number:
        raise ValueError("a price of zero is a fault, not an offer")
    return number


Number = Annotated[Fraction, PlainValidator(_number)]
Price = Annotated[Number, AfterValidator(_positive)]
Count = Annotated[int, PlainValidator(lambda value: math.floor(_number(value)))]


class Shape(BaseModel):
    """The fields of a reply that we use. Others are ignored, and null or "" counts as absent."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value is not None and value != ""}


ShapeT = TypeVar("ShapeT", bound=Shape)
T = TypeVar("T")


def read(shape: type[ShapeT], value: object) -> ShapeT:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise ProviderError(f"its reply has no usable `{field}`" if field else "its reply is unreadable") from None


def read_field(kind: type[T], value: object, name: str) -> T:
    """For a reply of which only one field is used."""
    return cast(T, getattr(read(_shape_with(name, cast(Any, kind)), value), name))


@cache
def _shape_with(name: str, kind: Any) -> type[Shape]:
    return pydantic.create_model(name, __base__=Shape, **{name: kind})


@dataclass(frozen=True, repr=False)
class Reply:
    status: int
    text: str

    @cached_property
    def json(self) -> Any:
        """None if the body is not JSON."""
        try:
            return json.loads(self.text, parse_float=Decimal)
        except (ValueError, ArithmeticError, RecursionError):
            return None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def at(self, *path: str) -> Any:
        """The value under these keys, or None."""
        value = self.json
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def code(self, *path: str) -> str | None:
        """An error code as text, since it may come as a number or a string."""
        value = self.at(*path)
        return None if value is None else str(value)


class Credentials:
    """A provider's key and secret, and the means to keep them out of whatever is shown."""

    def __init__(self, settings: ProviderSettings) -> None:
        self.key, self.secret = (s.get_secret_value().strip() if s else "" for s in (settings.key, settings.secret))

    def scrub(self, text: str, limit: int = 200) -> str:
        # Hidden twice, since dropping control characters could join the halves of a secret, and cut only then.
        return clean(self._hide(clean(self._hide(text), limit * 8)), limit)

    def _hide(self, text: str) -> str:
        for secret in sorted(filter(None, (self.key, self.secret)), key=len, reverse=True):
            for spelling in (secret, json.dumps(secret)[1:-1], secret.replace("/", "\\/")):
                text = text.replace(spelling, "[hidden]")
        return text
