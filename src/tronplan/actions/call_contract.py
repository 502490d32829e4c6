"""Call any function of any contract."""

from collections.abc import Mapping

from tronplan.actions import common
from tronplan.actions.amounts import ANY_TOKEN, Context, parse_amount, whole_trx
from tronplan.actions.fields import Fields, text
from tronplan.actions.view import Prepared, View, require_balance
from tronplan.errors import InputError
from tronplan.model.intent import Amount, Asset, CallContract
from tronplan.model.plan import Route, Token
from tronplan.tron import abi, transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Receipt

MAX_DATA_BYTES = 400_000  # With the longest memo, still within the 512,000 that a transaction may have.

REQUIRED = ("contract_address",)
PARAMS = {
    "contract_address": common.ADDRESS,
    "function_selector": {"type": "string", "description": "A signature, such as stake(uint256)"},
    "parameters": {
        "type": "array",
        "description": "Arrays and tuples are lists, bytes are hex, large integers are strings",
        "items": {
            "type": "object",
            "properties": {"type": {"type": "string"}, "value": {}},
            "required": ["type", "value"],
            "additionalProperties": False,
        },
    },
    "data": {"type": "string", "description": "Hex calldata, in place of function_selector"},
    "call_value": {"type": ["integer", "string"], "description": 'Sun, or "1.5 TRX"'},
    **common.CALL,
}


def parse(fields: Fields, context: Context) -> CallContract | None:
    contract = fields.required(context.names.contract, "contract_address", "contract")
    signature, data = read_calldata(fields)
    name = fields.spelling("call_value", "call_value_trx", required=False)

    def read_value(value: object) -> Amount:
        if name == "call_value_trx":
            return whole_trx(value, zero=True)
        return parse_amount(value, fields, context, TRX, bare=True, zero=True)

    amount = fields.convert(name, read_value) or 0
    options = common.call_options(fields)
    if fields.step:
        context.outputs[fields.step] = ANY_TOKEN
    if contract is None or data is None:
        return None
    return CallContract(contract=contract, data=data, signature=signature, amount=amount, **options)


def read_calldata(fields: Fields) -> tuple[str | None, bytes | None]:
    """The canonical signature, if one was given, and the calldata."""
    form = fields.spelling("function_selector", "data")
    arguments = fields.spelling("parameters", "parameter", required=False)
    signature = None
    if form != "function_selector":
        if form and arguments:
            fields.note(arguments, "goes with function_selector; `data` already holds the arguments")
        data = fields.convert(form, abi.parse_hex)
    elif parsed := fields.convert(form, lambda value: abi.parse_signature(text(4096)(value))):
        signature, types = parsed
        if arguments is None and types:
            fields.note("parameters", f"{signature} takes {len(types)}, and none were given")
        encoded = fields.convert(arguments, abi.parse_hex if arguments == "parameter" else lambda v: _encode(types, v))
        data = abi.selector(signature) + (encoded or b"")
    else:
        data = None
    if data and len(data) > MAX_DATA_BYTES:
        fields.note(arguments or form, f"is longer than the limit of {MAX_DATA_BYTES:,} bytes", "LIMIT_EXCEEDED")
    return signature, data


def _encode(types: list[str], parameters: object) -> bytes:
    if not isinstance(parameters, list) or len(parameters) != len(types):
        raise InputError(f"must be a list of {len(types)}, for ({','.join(types)})")
    values = []
    for position, (kind, parameter) in enumerate(zip(types, parameters, strict=True), 1):
        if isinstance(parameter, Mapping):
            if parameter.keys() != {"type", "value"}:
                raise InputError(f"number {position} must have exactly the fields type and value")
            if abi.canonical_type(str(parameter["type"])) != kind:
                raise InputError(f"number {position} is a {parameter['type']!r:.60}, but the signature takes {kind}")
        values.append(parameter["value"] if isinstance(parameter, Mapping) else parameter)
    return abi.encode(types, values)


def describe(step: CallContract, amount: str, tokens: Mapping[Asset, Token]) -> str:
    function = step.signature or (f"0x{step.data[:4].hex()}" if step.data else "the fallback")
    return f"call {function} on {step.contract}" + (f" with {amount}" if step.amount else "")


def prepare(step: CallContract, amount: int, route: Route | None, view: View) -> Prepared:
    return Prepared(transaction.call(view.sender, step.contract, step.data, amount))


def diagnose(step: CallContract, amount: int, route: Route | None, view: View) -> None:
    require_balance(view, TRX, amount)


def judge(step: CallContract, sender: Address, receipt: Receipt) -> dict[Asset, int]:
    return trc20.received(receipt.logs, sender)
