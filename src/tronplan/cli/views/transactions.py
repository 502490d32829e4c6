"""What a transaction does, told from its bytes and this machine's configuration alone."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from tronplan.cli.output import Lines
from tronplan.cli.views.calls import explained
from tronplan.config.loading import Config
from tronplan.config.networks import DECIMALS, PRESETS
from tronplan.errors import InputError
from tronplan.model.clock import expiry_text, now_ms
from tronplan.tron import abi, trc20
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, to_whole, trx_text
from tronplan.tron.text import quoted
from tronplan.tron.transaction import Operation, Transaction

_APPROVE = abi.selector("approve(address,uint256)")
_UNLIMITED = 2**160 - 1
_LAST_MS = 253_402_300_799_000  # The end of the year 9999.
_SENTENCES = {
    wire.WithdrawExpireUnfreezeContract: "Withdraw the TRX that has finished unstaking",
    wire.CancelAllUnfreezeV2Contract: "Cancel all unstaking",
    wire.WithdrawBalanceContract: "Claim the voting rewards",
}


def transactions_view(described: Sequence[Mapping[str, str]], in_all: str) -> RenderableType:
    blocks = (
        "\n".join(f"  {name.replace('_', ' ').capitalize():<13}{text}" for name, text in each.items())
        for each in described
    )
    views = [Lines(f"\nTransaction {n} of {len(described)}\n{block}") for n, block in enumerate(blocks, 1)]
    return Group(*views, *([Lines(f"\n{in_all}", "bold")] if len(views) > 1 else []))


def total(transactions: Sequence[Transaction], config: Config) -> str:
    """So that a long file cannot bury a payment."""
    words, sent, others = _Words(config), Counter[str](), []
    for number, operation in enumerate((each.operation for each in transactions), 1):
        if isinstance(operation, wire.TransferContract) and operation.amount >= 0:
            sent[TRX] += operation.amount
        elif isinstance(operation, wire.TriggerSmartContract) and words.is_plain_transfer(operation):
            sent[str(Address(operation.contract_address))] += int.from_bytes(operation.data[-32:])
        else:
            others.append(str(number))
    amounts = " and ".join(words.amount(asset, units) for asset, units in sent.items())
    sentences = [f"The transfers send {amounts} in all."] if sent else []
    if limits_sun := sum(max(0, each.raw.fee_limit) for each in transactions):
        sentences.append(f"The fee limits add up to {trx_text(limits_sun)}.")
    if len(owners := dict.fromkeys(each.owner for each in transactions)) > 1:  # One may be the signer's own.
        sentences.append(f"They are from {len(owners):,} DIFFERENT ACCOUNTS: {', '.join(map(words.party, owners))}.")
    if others:
        sentences.append(f"Read what is not a plain transfer, above: transaction {', '.join(others)}.")
    return " ".join(sentences)


def described(transaction: Transaction, config: Config) -> dict[str, str]:
    raw, words = transaction.raw, _Words(config)
    try:
        facts = {"does": words.action(transaction.operation), "from": words.party(transaction.owner)}
    except ValueError as error:
        message = f"Transaction {transaction.txid.hex()} cannot be shown: {error}."
        raise InputError(message, remedy="Nothing was signed.") from None
    facts |= dict(words.details(transaction.operation))
    facts["permission"] = str(raw.contract[0].Permission_id)
    if raw.data:
        facts["memo"] = quoted(raw.data.decode(errors="replace"), 1_000)
        if facts["memo"][1:-1].encode() != raw.data:  # Each byte is billed, and a recipient may act on any.
            facts["memo"] += f", which is not all of its {len(raw.data):,} bytes as they are"
    if raw.fee_limit:
        facts["fee_limit"] = trx_text(raw.fee_limit)
    until = expiry_text(min(max(raw.expiration, 0), _LAST_MS))
    facts["valid_until"] = until + (", which has passed by this machine's clock" if raw.expiration < now_ms() else "")
    signers = (words.party(key) if key else "a broken signature" for key in transaction.signers)
    return facts | {"signed_by": ", ".join(signers) or "nobody yet", "id": transaction.txid.hex()}


def _routers(network: Mapping[str, Any]) -> list[str]:
    single = (network[name] for name in ("router", "v3_router", "universal_router", "permit2"))
    return [str(each) for each in (*single, *network["other_routers"]) if each]


class _Words:
    def __init__(self, config: Config) -> None:
        """The bytes name no network, so a token is named by the configured one's list, or else by mainnet's."""
        tokens = [*PRESETS["mainnet"]["tokens"].items(), *config.network.tokens.items()]
        self._symbols = {str(address): symbol for symbol, address in tokens}
        wallets = {str(each.address): name for name, each in config.settings.wallets.items() if each.address}
        contacts = {str(each): name for name, each in config.settings.contacts.items()}
        routers = (each for network in (PRESETS["mainnet"], dict(config.network)) for each in _routers(network))
        self._names = dict.fromkeys(routers, "SunSwap") | self._symbols | wallets | contacts

    def party(self, raw: bytes) -> str:
        text = str(Address(raw))
        return f"{text} ({self._names[text]})" if text in self._names else text

    def action(self, operation: Operation) -> str:
        """Raises ValueError for what no plan does."""
        resource = "energy" if getattr(operation, "resource", 0) == wire.ENERGY else "bandwidth"
        if getattr(operation, "resource", 0) not in (wire.BANDWIDTH, wire.ENERGY):
            raise ValueError("it is for an unknown resource")
        match operation:
            case wire.TransferContract():
                return f"Send {trx_text(operation.amount)} to {self.party(operation.to_address)}"
            case wire.TriggerSmartContract():
                return self._token_call(operation) or f"Call {self.party(operation.contract_address)}"
            case wire.AccountCreateContract():
                return f"Activate {self.party(operation.account_address)}"
            case wire.FreezeBalanceV2Contract():
                return f"Stake {trx_text(operation.frozen_balance)} for {resource}"
            case wire.UnfreezeBalanceV2Contract():
                return f"Unstake {trx_text(operation.unfreeze_balance)} of {resource}"
            case wire.DelegateResourceContract():
                lock = f", locked for {operation.lock_period or 86_400:,} blocks of 3 seconds" if operation.lock else ""
                to = self.party(operation.receiver_address)
                return f"Delegate the {resource} of {trx_text(operation.balance)} to {to}{lock}"
            case wire.UnDelegateResourceContract():
                lent = f"the {resource} of {trx_text(operation.balance)}"
                return f"Take back {lent} from {self.party(operation.receiver_address)}"
            case wire.VoteWitnessContract():
                votes = (f"{each.vote_count:,} for {self.party(each.vote_address)}" for each in operation.votes)
                return f"Replace all votes with {', '.join(votes)}"
        if type(operation) not in _SENTENCES:
            raise ValueError(f"it is a {type(operation).__name__}, which no plan holds")
        return _SENTENCES[type(operation)]

    def details(self, operation: Operation) -> Iterator[tuple[str, str]]:
        if not isinstance(operation, wire.TriggerSmartContract):
            return
        if operation.call_value:
            yield "with", trx_text(operation.call_value)
        if operation.call_token_value or operation.token_id:
            yield "and_with", f"{operation.call_token_value} base units of the TRC-10 token {operation.token_id}"
        if self._token_call(operation):
            yield "token", self.party(operation.contract_address)
            return
        if lines := explained(operation.data, self.party):
            yield from ((f"call_{number}", line) for number, line in enumerate(lines, 1))
            return
        yield "function", f"{operation.data[:4].hex()}, which this machine cannot explain"
        for index, start in enumerate(range(4, len(operation.data), 32)):
            word = operation.data[start : start + 32]
            number = int.from_bytes(word)
            reading = self.party(Address.from_word(number)) if 2**128 <= number < 2**160 else f"{number:,}"
            yield f"word_{index + 1}", reading if number < 2**160 and len(word) == 32 else word.hex()

    def is_plain_transfer(self, call: wire.TriggerSmartContract) -> bool:
        has_value = call.call_value or call.call_token_value
        return call.data[:4] == trc20.TRANSFER and not has_value and self._token_call(call) is not None

    def amount(self, asset: str, units: int) -> str:
        if asset == TRX:
            return trx_text(units)
        if asset in DECIMALS and asset in self._symbols:
            return f"{to_whole(units, DECIMALS[asset])} {self._symbols[asset]}"
        return f"{units} base units of {self._symbols.get(asset, asset)}"

    def _token_call(self, call: Any) -> str | None:
        token, selector, arguments = str(Address(call.contract_address)), call.data[:4], call.data[4:]
        *parties, units = [int.from_bytes(arguments[at : at + 32]) for at in range(0, len(arguments), 32)] or [0]
        if len(arguments) != (96 if selector == trc20.TRANSFER_FROM else 64) or any(each >> 160 for each in parties):
            return None
        names = [self.party(Address.from_word(each)) for each in parties]
        symbol, amount = self._symbols.get(token, token), self.amount(token, units)
        if selector == _APPROVE:
            amount = f"ANY AMOUNT of {symbol}" if units >= _UNLIMITED else amount
            return f"Allow {names[0]} to take {amount}"
        if selector == trc20.TRANSFER_FROM:
            return f"Move {amount} from {names[0]} to {names[1]}"
        return f"Send {amount} to {names[0]}" if selector == trc20.TRANSFER else None
