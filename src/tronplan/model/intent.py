"""An intent after it has been checked: symbols are addresses, and every amount has a certain unit."""

from typing import Annotated, Literal

from pydantic import Field

from tronplan.model.base import Record
from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource

Asset = str  # "TRX", or a token's address in Base58.
Strategy = Literal["batch_cheapest", "per_step", "no_resources"]
Confirmation = Literal["included", "solidified"]

MILLION = 1_000_000


class Whole(Record):
    """Whole tokens, until the token's decimals have been read. No plan holds one."""

    text: str


class Share(Record):
    """Part of what an earlier step delivered to the sender."""

    from_step: int
    millionths: int = MILLION


Amount = int | Whole | Share | Literal["all"]


class _Step(Record):
    reference: str | None = None
    row: int | None = None  # Of the table that it came from.


class _OnChain(_Step):
    memo: str | None = None


class _Call(_OnChain):
    fee_limit_sun: int | None = None


class TransferTrx(_OnChain):
    action: Literal["transfer_trx"] = "transfer_trx"
    to: Address
    asset: Literal["TRX"] = "TRX"
    amount: Amount


class TransferTrc20(_Call):
    action: Literal["transfer_trc20"] = "transfer_trc20"
    to: Address
    asset: Asset
    amount: Amount


class Swap(_Call):
    action: Literal["swap"] = "swap"
    router: Address
    asset: Asset
    to_asset: Asset
    amount: Amount
    slippage_millionths: int


class Approve(_Call):
    action: Literal["approve"] = "approve"
    asset: Asset
    spender: Address
    amount: Amount


class CallContract(_Call):
    action: Literal["call_contract"] = "call_contract"
    contract: Address
    data: bytes
    signature: str | None = None
    asset: Literal["TRX"] = "TRX"
    amount: Amount = 0  # The call's value.


class BuyResource(_Step):
    action: Literal["buy_resource"] = "buy_resource"
    resource: Resource
    units: int
    duration_seconds: int
    target: Address


Transfer = TransferTrx | TransferTrc20
OnChainStep = TransferTrx | TransferTrc20 | Swap | Approve | CallContract
Step = Annotated[OnChainStep | BuyResource, Field(discriminator="action")]


class SigningKey(Record):
    """The key that a wallet's name selects, among those that can sign for its account."""

    wallet: str
    permission_id: int = 0
    address: Address | None = None  # None if the wallet is only an account here, and a worker holds its key.


def key_id(account: Address, key: SigningKey | None) -> str:
    """ACCOUNT/PERMISSION/KEY, less the last parts if they are unknown. Unlike a name, it holds on any machine."""
    if key is None or not (key.address or key.permission_id):
        return str(account)
    return f"{account}/{key.permission_id}" + (f"/{key.address}" if key.address else "")


def account_of(key_id: str) -> str:
    return key_id.partition("/")[0]


class Intent(Record):
    sender: Address
    key: SigningKey | None = None  # None if `from` is an address, for which any of the account's keys will do.
    steps: tuple[Step, ...]
    resource_strategy: Strategy = "batch_cheapest"
    max_cost_sun: int | None = None
    auto_execute: bool = False
    dry_run: bool = False
    idempotency_key: str | None = None
    again: bool = False
    max_in_flight: int = 1
    confirmation: Confirmation = "included"

    @property
    def key_id(self) -> str:
        return key_id(self.sender, self.key)


def place(number: int, step: Step) -> str:
    return f"Row {step.row}" if step.row else f"Step {number}"
