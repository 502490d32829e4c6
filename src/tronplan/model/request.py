"""The base of everything that a user asks for. One model gives its validation, its errors and its JSON Schema.

    class Payment(Request):
        to: Annotated[Address, Spelt("to", "to_address"), "A string here is the schema's description"]
        token: Annotated[Asset, ReadWith(lambda value, reading: reading.context.names.token(value))]
        memo: Annotated[str | None, text(100)] = None
        again: bool = False

Fields are read in the order of their declaration, a base's first, and every mistake is noted. Null means absent.
A bool, an Address and a Literal need no `Read`. Any other type without one, such as a list or a nested Request, is
pydantic's to check. With `extra="allow"`, unknown fields are kept in `model_extra`, and are not refused.

Before any of that, an object is respelt by the rules of `spelling.py`. Code that reads a user's document by itself must
call `respelt` first.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, Union, cast, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import core_schema

from tronplan.errors import InputError, Problem
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.spelling import as_typed, field_meant, has_unit, suggestion, without_unit
from tronplan.tron.address import Address

MAX_UNITS = 100_000_000_000
MIN_TERM_SECONDS = 180
MAX_TERM_SECONDS = 30 * 24 * HOUR_SECONDS
MAX_UNKNOWN_NAMED = 20  # In one object.
MAX_PROBLEMS_IN_FULL = 500
MAX_RESPELT = 60  # Names in one object. No request has so many fields.

HIDDEN = cast(Any, SkipJsonSchema)()  # In `Annotated`: the field is taken, but the schema does not offer it.
READ_IF_ABSENT: Any = Field(None, validate_default=True)  # As a default: the field's `Read` is given None.
EMPTY_IF_ABSENT: Any = Field({}, validate_default=True)  # As a default: a nested Request is read from {}.

Schema = dict[str, Any]
C = TypeVar("C")
R = TypeVar("R", bound="Request")


@dataclass
class Reading(Generic[C]):
    """One JSON object while it is being read, as a `ReadWith` and a `check` see it."""

    context: C  # Whatever was given to `read` or `parse`.
    problems: list[Problem]
    step: int | None
    row: int | None
    stack: list["Reading[C]"]  # The objects that are open, the innermost last. It is pydantic's context.
    path: str = ""
    written: Mapping[str, Any] = field(default_factory=dict)  # As the user gave it, less the nulls.
    used: dict[str, list[str]] = field(default_factory=dict)  # By a field's first spelling, those that were given.
    earlier: Mapping[str, Any] = field(default_factory=dict)  # By field, the values read so far.
    name: str = ""  # The spelling that is being read.
    is_sound: bool = True  # No mistake has been noted in this object's own fields.
    is_whole: bool = True  # Every required field has a value, in nested objects too.

    @property
    def root(self) -> "Reading[C]":
        """The outermost object."""
        return self.stack[1]

    def has(self, *spellings: str) -> bool:
        return any(name in self.written for name in spellings)

    def place(self, name: str | None) -> str | None:
        return ".".join(filter(None, (self.path, name))) or None

    def note(self, name: str | None, message: str, code: str = "VALIDATION_ERROR") -> None:
        """A field's first spelling is shown as the one that was used. None is the whole object."""
        self.is_sound = False
        spelling = self.used[name][0] if name in self.used else name
        self.problems.append(Problem(code, message, self.step, self.place(spelling), self.row))

    def nested(self, model: type[R], value: object) -> R:
        """For a `ReadWith` that chooses which model its value is."""
        return model.model_validate(value, context=self.stack)


class Read:
    """Converts a value, or raises InputError. It can be called directly.

    `schema` is a JSON type, a whole schema, or a function that makes one when it is wanted.
    """

    def __init__(self, convert: Callable[..., Any], schema: str | Schema | Callable[[], Schema] = "string") -> None:
        self.convert, self._schema = convert, {"type": schema} if isinstance(schema, str) else schema

    def __call__(self, value: object, reading: Reading[Any] | None = None) -> Any:
        return self.convert(value)

    def __get_pydantic_core_schema__(self, *_: Any) -> Any:
        return core_schema.with_info_plain_validator_function(lambda v, info: self(v, cast(Any, info.context)[-1]))

    def schema(self, *_: Any) -> Schema:
        return self._schema() if callable(self._schema) else dict(self._schema)

    __get_pydantic_json_schema__ = schema

    @property
    def is_text(self) -> bool:
        return self._schema == {"type": "string"}


class ReadWith(Read):
    """Its function is given the `Reading` as well."""

    def __call__(self, value: object, reading: Reading[Any] | None = None) -> Any:
        return self.convert(value, reading)


class Spelt:
    """The names of one field, in place of its own. One given as a keyword is converted by its own `Read`.

    The schema has the first `shown` of them. It must annotate the whole field: `Annotated[X | None, Spelt(…)]`.
    """

    def __init__(self, *names: str, shown: int = 1, **reads: Read) -> None:
        self.names, self.shown, self.reads = (*names, *reads), shown, reads


class Request(BaseModel):
    """Made by `parse` or `read`, never by its constructor."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    refused: ClassVar[Mapping[str, str]] = {}  # Unknown names that have an answer of their own.

    @classmethod
    def parse(cls, document: object, context: object = None) -> Self:
        """Raises all the mistakes together."""
        problems: list[Problem] = []
        request = cls.read(document, context, problems)
        if problems or request is None:
            raise InputError.of(problems)
        return request

    @classmethod
    def read(
        cls, document: object, context: object, problems: list[Problem], step: int | None = None, row: int | None = None
    ) -> Self | None:
        """Adds the mistakes to `problems`. A wrong field has its default; if a required one is, the result is None."""
        outside = Reading(context, problems, step, row, [])  # It stands for what holds the document.
        outside.stack.append(outside)
        request = outside.nested(cls, document)
        return request if outside.is_whole else None

    @classmethod
    def spellings(cls) -> Mapping[str, str]:
        """By each name that it takes, its field."""
        return _fields_by_spelling(cls)

    @classmethod
    def respelt(cls, document: Mapping[str, Any]) -> Mapping[str, Any]:
        """With our names and types wherever only one is possible. What is wrong or conflicts is left as it is."""
        known, result = _known(cls), dict(document)
        for name in [] if document.keys() <= known.keys() else list(document)[:MAX_RESPELT]:
            if name in known or name in cls.refused or not (ours := field_meant(name, known)):
                continue
            rivals = (result.get(other) for other in _spellings(cls)[known[ours][0]].names)
            if (value := result[name]) is None:
                del result[name]
            elif all(rival is None or rival == value for rival in rivals):
                result[ours] = result.pop(name)
        for name, read in _loosely_written(cls).items():
            if (value := result.get(name)) is not None and not isinstance(value, list | Mapping):
                with suppress(InputError):  # Its field reads it again, and reports where it stands.
                    result[name] = as_typed(without_unit(value, name), read.schema())
        return result

    def check(self, reading: Reading[Any]) -> None:
        """Note the mistakes that span fields. It runs even if fields are wrong: a required one is then None."""

    @classmethod
    def json_schema(cls) -> Schema:
        schema = cls.model_json_schema()
        return cast(Schema, _compact(schema, schema.get("$defs", {})))

    @model_validator(mode="wrap")
    @classmethod
    def _read_object(cls, document: object, handler: Callable[[Any], Self], info: ValidationInfo) -> Self:
        outer: Reading[Any] = cast(Any, info.context)[-1]
        path = outer.place(outer.name) or ""
        reading = Reading(outer.context, outer.problems, outer.step, outer.row, outer.stack, path)
        if not isinstance(document, Mapping):
            reading.note(None, "must be an object")
            document, reading.problems = {}, []  # What it then lacks is no further mistake.
        document = cls.respelt(document)
        reading.written = written = {name: value for name, value in document.items() if value is not None}
        known, values = _known(cls), dict.fromkeys(_required(cls))
        for name, (key, first) in known.items():
            if name in written:
                reading.used.setdefault(first, []).append(name)
                values[key] = written[reading.used[first][0]]
        unknown = {name: value for name, value in document.items() if name not in known}
        reading.stack.append(reading)
        request = handler(values)
        if request.model_extra is not None:
            request.model_extra.update(unknown)
        request.check(reading)
        reading.stack.pop()
        if unknown and request.model_extra is None:
            cls._refuse(list(map(str, unknown)), reading)
        outer.is_whole &= reading.is_whole
        return request

    @field_validator("*", mode="wrap")
    @classmethod
    def _read_field(cls, value: object, handler: Callable[[Any], Any], info: ValidationInfo) -> Any:
        reading: Reading[Any] = cast(Any, info.context)[-1]
        key = info.field_name or ""
        spelt = _spellings(cls)[key]
        used = reading.used.get(spelt.names[0], [])
        reading.name, reading.earlier = (used or spelt.names)[0], info.data
        try:
            if any((reading.written[n], spelt.reads.get(n)) != (value, spelt.reads.get(used[0])) for n in used[1:]):
                reading.note(used[1], f"give only one of {' and '.join(used)}")
            if not used and key in _required(cls):
                raise InputError("is required")
            if isinstance(value, str) and (loose := _loosely_written(cls).get(reading.name)):
                as_typed(value, loose.schema())  # Malformed JSON is told as such.
            return read(value, reading) if (read := spelt.reads.get(reading.name)) else handler(value)
        except InputError as error:
            reading.note(reading.name, error.message, error.error)
        except ValidationError as error:
            reading.note(reading.name, error.errors()[0]["msg"].removeprefix("Value error, "))
        reading.is_whole &= key not in _required(cls)
        return None if key in _required(cls) else cls.model_fields[key].get_default(call_default_factory=True)

    @classmethod
    def _refuse(cls, unknown: list[str], reading: Reading[Any]) -> None:
        """Looking for a likely name is slow, so input with many mistakes is told of them more briefly."""
        is_brief = len(reading.problems) >= MAX_PROBLEMS_IN_FULL
        named = unknown[: 1 if is_brief else MAX_UNKNOWN_NAMED]
        for name in named:
            message = cls.refused.get(name) or ("unknown field" if is_brief else cls._why_unknown(name, reading))
            reading.note(repr(name)[1:-1][:60], message)
        if more := len(unknown) - len(named):
            reading.note(None, f"and {more:,} more unknown field{'s' * (more > 1)}")

    @classmethod
    def _why_unknown(cls, name: str, reading: Reading[Any]) -> str:
        known = _known(cls)
        if (ours := field_meant(name, known)) and (used := reading.used.get(known[ours][1])):
            return f"means the same as {used[0]}, but has another value; give only one"
        return f"unknown field{suggestion(name, known)}"

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: Any) -> Schema:
        schema: Schema = handler.resolve_ref_schema(handler(core))
        by_field, schema["properties"], schema["required"] = schema["properties"], {}, []
        schema.pop("description", None)  # A docstring is for the reader of the code.
        for key, own in sorted(by_field.items(), key=lambda item: item[0] not in _required(cls)):
            spelt, notes = _spellings(cls)[key], [m for m in cls.model_fields[key].metadata if isinstance(m, str)]
            for name in spelt.names[: spelt.shown]:
                schema["properties"][name] = spelt.reads[name].schema() if name in spelt.reads else dict(own)
            if notes:
                schema["properties"][spelt.names[0]]["description"] = notes[-1]
            if key in _required(cls) and spelt.shown == 1:
                schema["required"].append(spelt.names[0])
        return schema


@cache
def _spellings(model: type[Request]) -> dict[str, Spelt]:
    found = {}
    for key, info in model.model_fields.items():
        spelt = next((m for m in reversed(info.metadata) if isinstance(m, Spelt)), Spelt(key))
        found[key] = Spelt(*spelt.names, shown=spelt.shown)
        usual = None if any(isinstance(m, Read) for m in info.metadata) else _usual_read(info.annotation)
        found[key].reads = (dict.fromkeys(spelt.names, usual) if usual else {}) | spelt.reads
    return found


@cache
def _known(model: type[Request]) -> dict[str, tuple[str, str]]:
    """By spelling: its field, and that field's first spelling."""
    return {name: (key, spelt.names[0]) for key, spelt in _spellings(model).items() for name in spelt.names}


@cache
def _fields_by_spelling(model: type[Request]) -> dict[str, str]:
    return {name: key for name, (key, _) in _known(model).items()}


@cache
def _loosely_written(model: type[Request]) -> dict[str, Read]:
    """By spelling, the `Read` of each field that is not plain text, and so may be written in another type.

    One that counts TRX reads every form itself, and may share the `Read` of a list.
    """
    found: dict[str, Read] = {}
    for key, spelt in _spellings(model).items():
        info = model.model_fields[key]
        is_nested = isinstance(info.annotation, type) and issubclass(info.annotation, Request)
        own = next((m for m in reversed(info.metadata) if isinstance(m, Read)), _NESTED if is_nested else None)
        reads = {name: spelt.reads.get(name, own) for name in spelt.names if not name.endswith("_trx")}
        found |= {name: read for name, read in reads.items() if read and (has_unit(name) or not read.is_text)}
    return found


@cache
def _required(model: type[Request]) -> set[str]:
    return {key for key, info in model.model_fields.items() if info.is_required()}


def _usual_read(kind: Any) -> Read | None:
    if get_origin(kind) in (Union, UnionType) and get_args(kind)[1:] == (NoneType,):
        kind = get_args(kind)[0]
    return one_of(*get_args(kind)) if get_origin(kind) is Literal else {bool: boolean, Address: address}.get(kind)


def _compact(schema: Any, definitions: Schema) -> Any:
    """With nothing that some model's API refuses, or that tells a model nothing."""
    if isinstance(schema, list):
        return [_compact(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    rest = {k: v for k, v in schema.items() if k not in ("title", "default", "$defs") and v not in ([], "")}
    if "$ref" in rest:
        return _compact(definitions[rest.pop("$ref").rpartition("/")[2]] | rest, definitions)
    if choices := [choice for choice in rest.pop("anyOf", ()) if choice != {"type": "null"}]:
        if len(choices) == 1:
            return _compact(choices[0] | rest, definitions)
        rest["anyOf"] = choices
    if "const" in rest:
        rest["enum"] = [rest.pop("const")]
    return {
        key: {k: _compact(v, definitions) for k, v in part.items()}
        if key == "properties"
        else _compact(part, definitions)
        for key, part in rest.items()
    }


def one_object(models: Iterable[type[Request]], description: str | None = None) -> Schema:
    """The schema of a value that may be any of the models. With a description, it has only the fields named there."""
    fields = {name: each for model in models for name, each in model.json_schema().get("properties", {}).items()}
    named = fields if description is None else re.findall(r"\w+", description)
    return {"type": "object", "properties": {name: each for name, each in fields.items() if name in named}}


def integer(lowest: int, highest: int, code: str | None = None) -> Read:
    def read(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r" ?[0-9]{1,80} ?", value):
            value = int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:  # Some clients have no integers.
            value = int(value)
        if not isinstance(value, int) or isinstance(value, bool) or not lowest <= value <= highest:
            raise InputError(f"must be a whole number from {lowest:,} to {highest:,}, not {value!r:.60}", code=code)
        return value

    return Read(read, "integer")


def scaled(factor: int, lowest: int, highest: int) -> Read:
    """A decimal number, as a whole count of its `1 / factor` parts. The bounds are in those parts."""

    def read(value: object) -> int:
        try:
            parts = Decimal(str(value)) * factor
            if lowest <= parts <= highest and parts == int(parts):
                return int(parts)
        except ArithmeticError:
            pass
        low, high = (f"{Decimal(bound) / factor:f}" for bound in (lowest, highest))
        raise InputError(f"must be a number from {low} to {high}, with few decimal places, not {value!r:.60}")

    return Read(read, "number")


def text(max_bytes: int) -> Read:
    def read(value: object) -> str:
        if not isinstance(value, str):
            raise InputError(f"must be text, not {value!r:.60}")
        if len(value.encode()) > max_bytes:
            raise InputError(f"is longer than the limit of {max_bytes:,} bytes", code="LIMIT_EXCEEDED")
        return value

    return Read(read)


def one_of(*choices: str) -> Read:
    def read(value: object) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise InputError(f"{value!r:.60} is not known{suggestion(value, choices)}")
        return value.lower()

    return Read(read, {"type": "string", "enum": list(choices)})


def term(hours_name: str = "duration_hours", *other_seconds_names: str) -> Spelt:
    """A rental's term, in seconds: `seconds: Annotated[int, term()] = HOUR_SECONDS`."""
    units = {hours_name: HOUR_SECONDS} | dict.fromkeys(("duration_sec", *other_seconds_names), 1)
    return Spelt(shown=1, **{name: scaled(unit, MIN_TERM_SECONDS, MAX_TERM_SECONDS) for name, unit in units.items()})


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"must be true or false, not {value!r:.60}")
    return value


def _address(value: object, reading: Reading[Any]) -> Address:
    """A contact's name is taken wherever the context has `names`."""
    return reading.context.names.address(value) if hasattr(reading.context, "names") else Address.parse(value)


_NESTED = Read(dict, "object")
boolean = Read(_boolean, "boolean")
address = ReadWith(_address)
resource_units = integer(1, MAX_UNITS, "INVALID_AMOUNT")
