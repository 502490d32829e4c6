"""The forms that an amount may take. One whose unit is not certain is refused, with both readings."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from tronplan.errors import InputError
from tronplan.model.intent import MILLION, Amount, Asset, OutputShare, Whole
from tronplan.model.names import Names
from tronplan.model.request import Reading, ReadWith, Schema, integer, scaled
from tronplan.model.spelling import same_word, without_unit
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_SUN, MAX_UINT256, TRX, TRX_DECIMALS, to_base_units

ANY_TOKEN = "any token"  # What a contract call delivers is known only once it has been simulated.
UNKNOWN_ASSET = "unknown"  # What a step delivers if it is too wrong to tell.
_SUN = "sun"  # The base unit of TRX, and also a token's symbol. So by itself it names neither.

INTEGER_SCHEMA: Schema = {"anyOf": [{"type": "integer"}, {"type": "string"}]}
_SHARE_SCHEMA = {
    "type": "object",
    "properties": {"from_step": {"type": "integer", "minimum": 1}, "percent": {"type": "number"}},
    "required": ["from_step"],
    "additionalProperties": False,
}
AMOUNT_SCHEMA: Schema = {"anyOf": [*INTEGER_SCHEMA["anyOf"], _SHARE_SCHEMA]}

_WITH_UNIT = re.compile(r"(-?[0-9.,_ ']*[0-9.])\s*([A-Za-z][\w.]*)", re.ASCII)
_NUMBER = re.compile(r"-?[0-9.,]*[0-9][0-9.,]*(?:[eE][+-]?[0-9]{1,3})?")
_HEX_OR_NUMBER = re.compile(rf"0x\w*|{_NUMBER.pattern}")


@dataclass
class IntentContext:
    """What a step's parameters are read against."""

    names: Names
    sender: Address | None
    # By step: the asset that it delivers to the sender, or None. A step that could not be read is left out.
    outputs: dict[int | None, Asset | None] = field(default_factory=dict)
    approvals: set[int] = field(default_factory=set)  # The steps that only set an allowance.


StepReading = Reading[IntentContext]


def unit_of(value: object) -> str | None:
    """The token that an amount such as "25 USDT" names."""
    match = _number_and_unit(value.strip()[:200]) if isinstance(value, str) else None
    return match[2] if match and not _NUMBER.fullmatch(match[0]) and match[2].lower() != _SUN else None


def _number_and_unit(written: str) -> re.Match[str] | None:
    """Also of "USDT 25"."""
    unit, _, number = written.partition(" ")
    return _WITH_UNIT.fullmatch(f"{number} {unit}" if unit.isalpha() else written)


def read_token_amount(value: object, reading: StepReading, *, zero: bool = False) -> Amount:
    """Of the step's `asset`. Beside `token`, MERX means whole tokens by a bare number, so there it is refused."""
    bare = not reading.has("token") or (zero and str(value) == "0")
    return parse_amount(value, reading, reading.earlier["asset"], bare=bare, zero=zero)


def trx_amount(schema: Schema, *, bare: bool, zero: bool = False) -> ReadWith:
    return ReadWith(lambda value, reading: parse_amount(value, reading, TRX, bare=bare, zero=zero), schema)


def parse_amount(value: object, reading: StepReading, asset: Asset | None, *, bare: bool, zero: bool = False) -> Amount:
    """With `bare`, a whole number by itself is in base units. `asset` is None if its own field is wrong."""
    context = reading.context
    if isinstance(value, str):
        value = value.strip()
    if same_word(value, ["all"]):
        return "all"
    if share := read_share(value, step := reading.step or 1, context.approvals if step > 1 else ()):
        written = value if isinstance(value, str) else f"from_step {share.from_step}"
        return _check_share(share, written, step, context, asset)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise _invalid(f"{value!r:.60} is not an amount")
    symbol = context.names.symbol(asset) if asset else "TOKEN"
    written = str(value)[:200]
    if written.startswith("-"):
        raise _invalid(f"{written:.60} is negative")
    if _NUMBER.fullmatch(written):
        if not (bare and written.isdecimal()):
            raise _ambiguous(written, symbol, asset)
        return in_range(int(written), asset, zero=zero)
    if not (match := _number_and_unit(written)):
        forms = f'"1.5 {symbol}", or "all" for the whole balance'
        raise _invalid(f"{written!r:.60} is not an amount; write it like {forms}")
    number, unit = match.groups()
    if asset and unit != asset and unit.upper() != symbol.upper():
        raise _invalid(f"{written!r} is in {unit}, but this step's token is {symbol}")
    if asset == TRX:
        return in_range(to_base_units(number, TRX_DECIMALS), asset, zero=zero)
    in_range(min(1, to_base_units(number, 80)), asset, zero=zero)  # Its form and sign; the rest needs the decimals.
    return Whole(text=number)


def whole_trx(value: object, *, zero: bool = False) -> int:
    """For fields whose name says that they are in TRX."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise _invalid(f"{value!r:.60} is not a number of TRX")
    number = f"{Decimal(str(value)):f}" if isinstance(value, float) else str(value).removesuffix(TRX).strip()
    return in_range(to_base_units(number, TRX_DECIMALS), TRX, zero=zero)


def in_range(base_units: int, asset: Asset | None, *, zero: bool) -> int:
    if base_units == 0 and not zero:
        raise _invalid("must be more than zero")
    if base_units > (MAX_SUN if asset == TRX else MAX_UINT256):
        raise _invalid(f"is more than {'TRX' if asset == TRX else 'a token'} can hold")
    return base_units


def read_call_amount(value: object, reading: StepReading) -> tuple[Asset | None, int | Whole | OutputShare] | None:
    """An integer among a call's arguments, whose token only the value itself can tell. None for a plain number."""
    names, step = reading.context.names, reading.step or 1
    asset, amount = None, value
    if isinstance(value, Mapping) and "token" in value:
        asset, amount = names.asset(value["token"]), {name: part for name, part in value.items() if name != "token"}
    if share := read_share(amount, step, reading.context.approvals if step > 1 else ()):
        output = reading.context.outputs.get(share.from_step) if step > 1 else None
        if asset is None and output not in (ANY_TOKEN, UNKNOWN_ASSET):
            asset = output or TRX  # With no output, the check below says so.
    elif (
        isinstance(value, str)
        and not _HEX_OR_NUMBER.fullmatch(value)
        and (match := _WITH_UNIT.fullmatch(value.strip()))
    ):
        if match[2].lower() == _SUN:
            forms = f"write {match[1]} alone for sun, or for the token SUN put its address after the number"
            raise _invalid(f"{value!r:.60} is ambiguous: {forms}")
        asset = names.asset(match[2])
    else:
        return None
    parsed = parse_amount(amount, reading, asset, bare=False, zero=True)
    assert not isinstance(parsed, str)
    return asset, parsed


def read_share(value: object, step: int, approvals: Collection[int]) -> OutputShare | None:
    """None for an amount of another form. An approval has no output, so the previous one is the one before it."""
    if not isinstance(value, Mapping):
        if str(value).strip() != "use_previous_output":
            return None
        return OutputShare(from_step=next((n for n in range(step - 1, 0, -1) if n not in approvals), step - 1))
    if "from_step" not in value or value.keys() - {"from_step", "percent"}:
        raise _invalid('a share of an output is written {"from_step": 1, "percent": 60}')
    try:
        from_step = integer(1, MILLION)(value["from_step"])
        percent = without_unit(value.get("percent", 100), "percent")
        return OutputShare(from_step=from_step, millionths=scaled(MILLION // 100, 1, MILLION)(percent))
    except InputError as error:
        raise _invalid(f"from_step is a step's number and percent a share of its output: {error}") from None


def share_of_output(
    share: OutputShare, asset: Asset | None, outputs: Mapping[int, Mapping[Asset, int]], names: Names
) -> tuple[Asset, int]:
    """With no `asset`, that step must have delivered only one."""
    delivered = outputs.get(share.from_step, {})
    if asset is None and len(delivered) > 1:
        example = f'{{"from_step": {share.from_step}, "token": "{names.symbol(min(delivered))}"}}'
        raise _invalid(f"step {share.from_step} delivers several tokens, so say which: {example}")
    asset = asset or next(iter(delivered), None)
    if asset is None or not (amount := share.of(delivered.get(asset, 0))):
        raise _invalid(f"its share of the {names.symbol(asset or 'tokens')} from step {share.from_step} is nothing")
    return asset, amount


def _check_share(
    share: OutputShare, written: str, step: int, context: IntentContext, asset: Asset | None
) -> OutputShare:
    if not 1 <= share.from_step < step:
        raise _invalid(f"{written} needs an earlier step with an output, and there is none")
    if (output := context.outputs.get(share.from_step, UNKNOWN_ASSET)) == UNKNOWN_ASSET or asset is None:
        return share  # That step's own mistakes are reported.
    if output is None:
        raise _invalid(f"{written} refers to step {share.from_step}, which delivers no output to the sender")
    if output == ANY_TOKEN and asset == TRX:
        raise _invalid(f"{written} refers to a contract call, whose receipt does not show the TRX that it delivers")
    if output not in (asset, ANY_TOKEN):
        symbol = context.names.symbol
        raise _invalid(f"{written}: step {share.from_step} delivers {symbol(output)}, not {symbol(asset)}")
    return share


def _ambiguous(written: str, symbol: str, asset: Asset | None) -> InputError:
    shown = written[:80]
    if not shown.isdecimal():
        example = f'"{to_base_units(shown, TRX_DECIMALS)}" if it has 6 decimals' if _fits_six(shown) else '"1500000"'
        other = f"a whole number of base units, such as {example}"
    elif asset == TRX:
        other = f'"{Decimal(shown).scaleb(-TRX_DECIMALS).normalize():f} TRX" (or amount_sun, in a step) for {shown} sun'
    else:
        other = f"for {shown} base units, a step that names the token by contract_address or token_address"
    return _invalid(f'{shown} is ambiguous, as whole {symbol} or base units. Write "{shown} {symbol}", or {other}')


def _fits_six(number: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,40}\.[0-9]{1,6}", number))


def _invalid(message: str) -> InputError:
    return InputError(message, code="INVALID_AMOUNT")
