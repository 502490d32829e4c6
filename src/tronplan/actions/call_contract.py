"""Call any function of any contract."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field

from tronplan.actions.amounts import AMOUNT_SCHEMA, ANY_TOKEN, StepReading, trx_amount, whole_trx
from tronplan.actions.calldata import Encoded, encode
from tronplan.actions.common import FeeLimit, Label, Memo, Reference
from tronplan.errors import InputError
from tronplan.model.intent import Amount, Argument, Asset, OutputShare, RawCall, Step
from tronplan.model.names import Names
from tronplan.model.plan import Route, Token
from tronplan.model.request import READ_IF_ABSENT, Read, ReadWith, Request, Spelt, text
from tronplan.model.spelling import as_typed
from tronplan.model.view import Prepared, View
from tronplan.tron import abi, transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.chain import Receipt

MAX_DATA_BYTES = 400_000  # With the longest memo, still within the 512,000 that a transaction may have.

_PARAMETERS_SCHEMA = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {"type": {"type": "string"}, "value": {}},
        "required": ["type", "value"],
        "additionalProperties": False,
    },
}
_DATA_SCHEMA = {"type": "string", "description": "Hex calldata, in place of function_selector"}


class Function(NamedTuple):
    data: bytes  # Its selector, or the whole calldata if that was given.
    signature: str | None = None
    types: list[str] = []


def _read_signature(value: object) -> Function:
    signature, types = abi.parse_signature(text(4096)(value))
    return Function(abi.selector(signature), signature, types)


def _read_arguments(value: object, reading: StepReading) -> Encoded:
    function: Function | None = reading.earlier["function"]
    if value is not None and reading.has("data") and not reading.has("function_selector"):
        raise InputError("goes with function_selector; `data` already holds the arguments")
    if function is None or not (function.types or value is not None):
        return Encoded()
    if value is None:
        raise InputError(f"{function.signature} takes {len(function.types)}, and none were given")
    return Encoded(abi.parse_hex(value)) if reading.name == "parameter" else encode(function.types, value, reading)


def _with_json_read(parameter: object) -> object:
    """A model is offered only text for a value, so it writes a list as JSON."""
    if isinstance(parameter, Mapping) and "value" in parameter and str(parameter.get("type")).strip() != "string":
        with suppress(InputError):  # Then it is no value of its type, and is refused as such.
            return {**parameter, "value": as_typed(parameter["value"], {"type": "object"})}
    return parameter


class ContractRequest(Request):
    """Its context has `names`."""

    contract: Annotated[
        Address,
        Spelt("contract_address", "contract"),
        ReadWith(lambda value, reading: reading.context.names.contract(value)),
        "TRON address (T…)",
    ]


class CalldataRequest(ContractRequest):
    """A call, whether it is sent or only read."""

    function: Annotated[
        Function,
        Read(_read_signature),
        Spelt("function_selector", shown=2, data=Read(lambda value: Function(abi.parse_hex(value)), _DATA_SCHEMA)),
        "A signature, such as stake(uint256)",
    ]
    encoded: Annotated[
        Encoded | None,
        Spelt("parameters", "parameter"),
        ReadWith(_read_arguments, _PARAMETERS_SCHEMA),
        'Arrays and tuples are lists, bytes are hex. An integer may be "250 USDT" or an output, as an amount may',
    ] = READ_IF_ABSENT

    @classmethod
    def respelt(cls, document: Mapping[str, Any]) -> Mapping[str, Any]:
        document = super().respelt(document)
        if not isinstance(parameters := document.get("parameters"), list):
            return document
        return {**document, "parameters": [_with_json_read(parameter) for parameter in parameters]}

    @property
    def calldata(self) -> bytes:
        return self.function.data + (self.encoded.data if self.encoded else b"")

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.encoded.arguments if self.encoded else ()

    def as_step(self) -> Step:
        """To have the arguments of a call that is only read resolved like any other's."""
        return CallContract(contract=self.contract, data=self.calldata, arguments=self.arguments)

    def check(self, reading: StepReading) -> None:
        if self.function and len(self.calldata) > MAX_DATA_BYTES:
            name = "parameters" if self.encoded and self.encoded.data else "function_selector"
            reading.note(name, f"is longer than the limit of {MAX_DATA_BYTES:,} bytes", "LIMIT_EXCEEDED")


class CallContractRequest(CalldataRequest):
    amount: Annotated[
        Amount,
        trx_amount(AMOUNT_SCHEMA, bare=True, zero=True),
        Spelt("call_value", call_value_trx=Read(lambda value: whole_trx(value, zero=True))),
        'Sun, or "1.5 TRX"',
    ] = 0
    reference: Reference = None
    label: Label = None
    memo: Memo = None
    fee_limit_sun: FeeLimit = None
    _is_router: bool = False

    def check(self, reading: StepReading) -> None:
        super().check(reading)
        reading.context.outputs[reading.step] = ANY_TOKEN
        spellings = reading.used.get("contract_address", ())
        self._is_router = any(str(reading.written[name]).strip().lower() == "router" for name in spellings)


class CallContract(Step):
    """`amount` is the call's value."""

    request = CallContractRequest
    tool = (
        "call_contract",
        "Call a contract",
        "Use for one call that changes a contract's state; read_contract only reads.",
    )

    action: str = "call_contract"
    contract: Address
    data: bytes
    arguments: tuple[Argument, ...] = Field(default=(), exclude_if=lambda arguments: not arguments)
    signature: str | None = None
    fee_limit_sun: int | None = None

    @classmethod
    def from_request(cls, request: CallContractRequest, names: Names, row: int | None) -> Self:
        same = {name: value for name, value in request if name in cls.model_fields}
        as_asked = {"contract": names.hashed_router} if request._is_router else {}
        return cls(
            **same,
            as_asked=as_asked,
            data=request.calldata,
            arguments=request.arguments,
            signature=request.function.signature,
            row=row,
        )

    @property
    def raw_call(self) -> RawCall:
        return RawCall(self.contract, self.data, self.signature)

    @property
    def open_arguments(self) -> tuple[Argument, ...]:
        return self.arguments

    def with_arguments(self, values: Sequence[int | None]) -> Self:
        data, pairs = self.data, list(zip(self.arguments, values, strict=True))
        for argument, value in pairs:
            data = data if value is None else argument.written_in(data, value)
        return self.model_copy(
            update={"data": data, "arguments": tuple(each for each, value in pairs if value is None)}
        )

    @property
    def assets(self) -> tuple[Asset, ...]:
        return tuple(dict.fromkeys([self.asset, *(each.asset for each in self.arguments if each.asset)]))

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        function = self.signature or (f"0x{self.data[:4].hex()}" if self.data else "the fallback")
        passed = [
            each.amount.text_for(tokens[each.asset].symbol if each.asset else "tokens")
            for each in self.arguments
            if isinstance(each.amount, OutputShare)
        ]
        words = f"call {function} on {self.contract}" + (f" with {amount}" if self.amount else "")
        return f"{words}, passing {' and '.join(dict.fromkeys(passed)):.300}" if passed else words

    def prepare(self, amount: int, route: Route | None, view: View) -> Prepared:
        return Prepared(transaction.call(view.sender, self.contract, self.data, amount))

    def judge(self, sender: Address, route: Route | None, receipt: Receipt) -> dict[Asset, int]:
        return trc20.received(receipt.logs, sender)
