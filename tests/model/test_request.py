"""The base of every request. These models are also the examples of how to write one."""

import difflib
from typing import Annotated, Literal

import pytest

from tronplan.errors import InputError, Problem
from tronplan.model.request import (
    EMPTY_IF_ABSENT,
    HIDDEN,
    READ_IF_ABSENT,
    Read,
    ReadWith,
    Request,
    Spelt,
    address,
    integer,
    scaled,
    term,
    text,
)
from tronplan.tron.address import ZERO_ADDRESS, Address

ALI = Address.from_word(7)
CONTEXT = {"sender": ZERO_ADDRESS, "decimals": {"USDT": 6}}
GOOD = {"to": str(ALI), "token": "USDT", "amount": 2}


def read_token(value, reading):
    if value not in reading.context["decimals"]:
        raise InputError("is not listed", code="UNKNOWN_TOKEN")
    return value


def read_whole_tokens(value, reading):
    decimals = reading.context["decimals"].get(reading.earlier["token"], 0)  # A wrong token is None here.
    return scaled(10**decimals, 1, 10**12)(value)


def read_sender(value, reading):
    return reading.context["sender"] if value is None else Address.parse(value)


class Rental(Request):
    resource: Annotated[Literal["energy", "bandwidth"], Spelt("resource_type", "resource")]
    seconds: Annotated[int, term(), "Default 1"] = 3600


class Payment(Request):
    """Not for the schema."""

    refused = {"url": "is the operator's to set"}

    to: Annotated[Address, Spelt("to", "to_address"), "Who is paid"]
    token: Annotated[str, ReadWith(read_token)]
    amount: Annotated[
        int, Spelt(amount=ReadWith(read_whole_tokens), base_units=integer(1, 10**12, "INVALID_AMOUNT"), shown=2)
    ]
    sender: Annotated[Address, Spelt("from"), ReadWith(read_sender)] = READ_IF_ABSENT
    title: Annotated[str | None, text(4)] = None
    again: bool = False
    rental: Annotated[Rental | None, Spelt("rental", "rent"), "Bought first"] = None
    copies: list[Annotated[Address, address]] = []
    deadline: Annotated[int, integer(5, 60), HIDDEN] = 5

    def check(self, reading):
        if self.to and self.to == self.sender:
            reading.note("to", "is the sender itself")


def mistakes(document, model=Payment):
    with pytest.raises(InputError) as caught:
        model.parse(document, CONTEXT)
    return [(problem.field, problem.message) for problem in caught.value.problems]


def test_values_are_converted_with_the_context_and_earlier_fields():
    payment = Payment.parse(GOOD | {"amount": "1.5", "rent": {"resource": "ENERGY", "duration_hours": 0.5}}, CONTEXT)
    assert (payment.to, payment.amount, payment.sender, payment.again) == (ALI, 1_500_000, ZERO_ADDRESS, False)
    assert (payment.rental.resource, payment.rental.seconds) == ("energy", 1800)


def test_null_is_absent_and_each_spelling_has_its_own_unit():
    payment = Payment.parse(GOOD | {"amount": None, "base_units": "15", "to_address": None, "again": None}, CONTEXT)
    assert (payment.amount, payment.again) == (15, False)
    assert Rental.parse({"resource": "energy", "duration_sec": 600}).seconds == 600
    assert mistakes(GOOD | {"to": None}) == [("to", "is required")]


def test_every_mistake_is_reported_with_its_code_and_place_as_it_was_spelt():
    problems = []
    document = {"to_address": "T1", "token": "X", "base_units": 0, "title": "ééé", "rent": {"resource": "enrgy"}}
    assert Payment.read(document | {"agian": None}, CONTEXT, problems, step=3, row=9) is None
    assert [(p.error, p.field) for p in problems] == [
        ("INVALID_ADDRESS", "to_address"),
        ("UNKNOWN_TOKEN", "token"),
        ("INVALID_AMOUNT", "base_units"),
        ("LIMIT_EXCEEDED", "title"),
        ("VALIDATION_ERROR", "rent.resource"),
        ("VALIDATION_ERROR", "agian"),
    ]
    assert problems[-2].message == "'enrgy' is not known; did you mean energy?"
    assert problems[-1] == Problem("VALIDATION_ERROR", "unknown field; did you mean again?", 3, "agian", 9)


def test_a_check_across_fields_runs_though_others_are_wrong():
    assert mistakes({"to_address": str(ZERO_ADDRESS), "token": "USDT"}) == [
        ("amount", "is required"),
        ("to_address", "is the sender itself"),
    ]


def test_read_gives_a_request_unless_a_required_field_has_no_value():
    problems = []
    assert Payment.read(GOOD | {"deadline": 1, "other": 1}, CONTEXT, problems).deadline == 5
    assert [problem.field for problem in problems] == ["deadline", "other"]
    assert Payment.read(GOOD | {"rental": {}}, CONTEXT, problems) is None


@pytest.mark.parametrize(
    ("change", "field", "message"),
    [
        ({"base_units": 1}, "base_units", "give only one of amount and base_units"),
        ({"rental": {"resource_type": "energy", "resource": "bandwidth"}}, "rental.resource", "give only one of"),
        ({"again": "yes"}, "again", "must be true or false, not 'yes'"),
        ({"deadline": True}, "deadline", "must be a whole number from 5 to 60, not True"),
        ({"amount": "NaN"}, "amount", "must be a number from 0.000001 to 1000000"),
        ({"amount": "0.0000015"}, "amount", "must be a number from"),
        ({"title": 5}, "title", "must be text, not 5"),
        ({"rental": []}, "rental", "must be an object"),
        ({"rental": {"resource": "energy", "duration_sec": 1}}, "rental.duration_sec", "must be a number from 180"),
        ({"copies": "T"}, "copies", "Input should be a valid list"),
        ({"copies": ["T"]}, "copies", "'T' is not a TRON address"),
        ({"seconds": 5}, "seconds", "unknown field"),
        ({"url": "x"}, "url", "is the operator's to set"),
        ({"a\nb": 1}, "a\\nb", "unknown field; expected one of to, to_address, token, amount, base_units, from"),
    ],
)
def test_one_mistake_is_one_problem(change, field, message):
    ((place, said),) = mistakes(GOOD | change)
    assert place == field and said.startswith(message)


def test_thousands_of_unknown_fields_cost_few_suggestions(monkeypatch):
    searches = []
    monkeypatch.setattr(difflib, "get_close_matches", lambda *arguments: searches.append(arguments))
    document, problems = GOOD | {f"x{number}": 1 for number in range(5_000)}, []
    assert mistakes(document)[20:] == [(None, "and 4,980 more unknown fields")]
    for step in range(100):
        Payment.read(document, CONTEXT, problems, step)
    assert len(searches) <= 520 and len(problems) < 700


def test_a_field_can_choose_its_model_and_a_model_can_keep_what_it_does_not_know():
    class Rest(Request, extra="allow"):
        size: Annotated[int, Spelt("n"), Read(int)] = 0

    def read_params(value, reading):
        return reading.nested(Rental if reading.root.earlier["kind"] == "rental" else Rest, value)

    class Order(Request):
        kind: Literal["rental", "other"]
        params: Annotated[Request, ReadWith(read_params, Rental.json_schema)] = EMPTY_IF_ABSENT

    assert Order.json_schema()["properties"]["params"] == Rental.json_schema()
    assert mistakes({"kind": "rental"}, Order) == [("params.resource_type", "is required")]
    rest = Order.parse({"kind": "other", "params": {"n": "2", "size": 9, "x": None}}).params
    assert (rest.size, rest.model_extra) == (2, {"size": 9, "x": None})


def test_the_schema_is_compact_and_has_only_the_spellings_that_are_shown():
    string = {"type": "string"}
    assert Payment.json_schema() == {
        "type": "object",
        "additionalProperties": False,
        "required": ["to", "token"],
        "properties": {
            "to": string | {"description": "Who is paid"},
            "token": string,
            "amount": string,
            "base_units": {"type": "integer"},
            "from": string,
            "title": string,
            "again": {"type": "boolean"},
            "rental": {
                "type": "object",
                "description": "Bought first",
                "additionalProperties": False,
                "required": ["resource_type"],
                "properties": {
                    "resource_type": string | {"enum": ["energy", "bandwidth"]},
                    "duration_hours": {"type": "number", "description": "Default 1"},
                },
            },
            "copies": {"type": "array", "items": string},
        },
    }
