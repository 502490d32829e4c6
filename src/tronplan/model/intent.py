"""An intent after it has been checked: symbols are addresses, and every amount has a certain unit."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, SerializeAsAny

from tronplan.errors import InputError
from tronplan.model.base import Record
from tronplan.model.market import Need
from tronplan.model.request import Request
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Receipt
from tronplan.tron.transaction import Resource

if TYPE_CHECKING:
    from tronplan.model.names import Names
    from tronplan.model.plan import Failure, Route, Token
    from tronplan.model.view import Prepared, View

Asset = str  # "TRX", or a token's address in Base58.
Strategy = Literal["batch_cheapest", "per_step", "no_resources"]
Confirmation = Literal["included", "solidified"]
OnFailure = Literal["stop", "continue"]

MILLION = 1_000_000


class Whole(Record):
    """Whole tokens, until the token's decimals have been read. No plan holds one."""

    text: str


class OutputShare(Record):
    """Part of what an earlier step delivered to the sender."""

    from_step: int
    millionths: int = MILLION

    def of(self, output: int) -> int:
        return output * self.millionths // MILLION

    def text_for(self, symbol: str) -> str:
        return f"{self.millionths * 100 / MILLION:g} % of the {symbol} from step {self.from_step}"


Amount = int | Whole | OutputShare | Literal["all", "needed"]  # "needed" is what an exact output costs.


class Argument(Record):
    """An integer in a call's data that is not known as the intent is read. A plan's are all outputs."""

    word: int  # Its place, after the selector.
    bits: int
    asset: Asset | None = None  # None for the one token that a contract call delivers.
    amount: Whole | OutputShare

    def written_in(self, data: bytes, value: int) -> bytes:
        if value.bit_length() > self.bits:
            raise InputError(f"{value:,} is more than its parameter's {self.bits} bits can hold", code="INVALID_AMOUNT")
        start = 4 + 32 * self.word
        return data[:start] + value.to_bytes(32) + data[start + 32 :]


class Trade(NamedTuple):
    """An exchange of one asset for another."""

    router: Address  # The network's. A route may name another.
    asset: Asset
    to_asset: Asset
    slippage_millionths: int
    venue: str | None = None
    amount_out: int | None = None


class RawCall(NamedTuple):
    contract: Address
    data: bytes
    signature: str | None = None


class SigningKey(Record):
    """The key that a wallet's name selects, among those that can sign for its account."""

    wallet: str
    permission_id: int = 0
    address: Address | None = None  # None if the wallet is only an account here, and a worker holds its key.
    # For a wallet with `signers`: those of its keys that are here.
    signers: tuple[Address, ...] | None = Field(default=None, exclude_if=lambda signers: signers is None)


ACTIONS: dict[str, type["Step"]] = {}  # By name. Importing `tronplan.actions` fills it.


class Step(Record):
    """The base of every action. Other code goes by what a step declares here, and never by which action it is.

    A step's fields are stored and hashed, so those of a released action must never change.
    """

    request: ClassVar[type[Request]]  # Its parameters, as a user writes them.
    aliases: ClassVar[Mapping[str, Mapping[str, str]]] = {}  # Its other names, each with the parameters it implies.
    # Its tool's name, title and description. Without them it is answered under its own name, but not listed.
    tool: ClassVar[tuple[str, str, str] | None] = None
    least_amount: ClassVar[int] = 1  # That the network takes.

    action: str
    asset: Asset = TRX
    amount: Amount = 0
    memo: str | None = None
    reference: str | None = None
    label: str | None = Field(default=None, exclude_if=lambda label: label is None)  # A name. It is in no hash.
    # What its hash has in place of these fields, whose values the network's settings or the simulation chose.
    as_asked: dict[str, str] = Field(default_factory=dict, exclude_if=lambda fields: not fields)
    row: int | None = None  # Of the table that it came from.
    # Its own `from`, if that is not the plan's. The key is in no hash.
    sender: Address | None = Field(default=None, exclude_if=lambda sender: not sender)
    key: SigningKey | None = Field(default=None, exclude_if=lambda key: not key)
    # A transfer from a derived address to a wallet of the configuration. It is in no hash.
    is_internal: bool = Field(default=False, exclude_if=lambda is_internal: not is_internal)
    # Set by the planner on a transfer of "all" when there is none. It is passed over, and is in no hash.
    is_empty: bool = Field(default=False, exclude_if=lambda is_empty: not is_empty)
    # Only a contract call has one. Its action declares the field again, with None for "from the simulation".
    fee_limit_sun: int | None = Field(default=0, exclude=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if isinstance(name := cls.model_fields["action"].default, str):
            ACTIONS[name] = cls

    @classmethod
    def from_request(cls, request: Any, names: "Names", row: int | None) -> Self:
        """`request` is an instance of the action's own model. By default, its fields are the step's."""
        return cls(**vars(request), row=row)

    @abstractmethod
    def describe(self, amount: str, tokens: Mapping[Asset, "Token"]) -> str: ...

    def prepare(self, amount: int, route: "Route | None", view: "View") -> "Prepared":
        """Builds its transaction. Only a step with a `rental` has none."""
        raise NotImplementedError

    def own_amount(self, view: "View") -> int | None:
        """Where its amount follows something other than a balance or an output."""
        return None

    def judge(self, sender: Address, route: "Route | None", receipt: Receipt) -> dict[Asset, int]:
        """What a receipt, simulated or real, claims was delivered. Raises StepFailed if it shows the step undone."""
        return {}

    def diagnose(self, amount: int, route: "Route | None", view: "View") -> None:
        """After a failed simulation: raises StepFailed if it knows a cause other than the wallet's balance."""

    def explain_revert(self, reason: str, route: "Route | None", tokens: Mapping[Asset, "Token"]) -> "Failure | None":
        """After a revert on the chain, if it can say more than the contract's reason does."""
        return None

    def with_arguments(self, values: Sequence[int | None]) -> Self:
        """A value for each of its `open_arguments`, or None to leave that one open."""
        return self

    @property
    def open_arguments(self) -> tuple[Argument, ...]:
        return ()

    @property
    def payee(self) -> Address | None:
        """The recipient, if the step does nothing but transfer `amount` of `asset`."""
        return None

    @property
    def grantee(self) -> Address | None:
        """The spender, if `amount` is an allowance and not a payment."""
        return None

    @property
    def is_router_approval(self) -> bool:
        """Whether its `grantee` was written as "router", and so is the simulation's to choose."""
        return False

    @property
    def trade(self) -> Trade | None:
        """What it asks of an exchange. Its `prepare` then gives a route."""
        return None

    @property
    def raw_call(self) -> RawCall | None:
        """A call that the user wrote. It may do anything, so its effects are known only by measuring them."""
        return None

    @property
    def rental(self) -> Need | None:
        """The energy or bandwidth that it orders, in place of sending a transaction."""
        return None

    @property
    def binds(self) -> Resource | None:
        """What `amount` is staked or delegated for. It stays the wallet's, but is out of reach."""
        return None

    @property
    def commitment(self) -> str | None:
        """What it does that no limit measures, as in "step 2 …". Where limits are set, that needs a person."""
        return None

    @property
    def named_recipient(self) -> Address | None:
        """Whom it says that it gives something to."""
        return self.payee or (self.rental.receiver if self.rental else None)

    @property
    def callee(self) -> Address | None:
        """The contract, other than its token, that it calls. That one may use an allowance, and read shared state."""
        return self.trade.router if self.trade else self.raw_call.contract if self.raw_call else None

    @property
    def output_asset(self) -> Asset | None:
        """What it delivers to the sender, if that is known before it is simulated."""
        return self.trade.to_asset if self.trade else None

    @property
    def assets(self) -> tuple[Asset, ...]:
        return (self.asset, self.output_asset) if self.output_asset else (self.asset,)

    @property
    def whole_amounts(self) -> dict[str, tuple[Whole, Asset]]:
        """Its fields that are still in whole tokens, each with its token."""
        return {"amount": (self.amount, self.asset)} if isinstance(self.amount, Whole) else {}

    @property
    def spends_amount(self) -> bool:
        """Whether `amount` leaves the wallet."""
        return not (self.grantee or self.rental)

    @property
    def is_derived(self) -> bool:
        """Whether some amount of it follows a balance or an earlier step's output."""
        return isinstance(self.amount, OutputShare) or self.amount == "all" or bool(self.open_arguments)

    @property
    def spends_all(self) -> bool:
        return self.amount == "all" and self.spends_amount

    @property
    def is_fixed_transfer(self) -> bool:
        return self.payee is not None and isinstance(self.amount, int | Whole)

    @property
    def is_token_transfer(self) -> bool:
        """Such a transfer may deliver less than was sent."""
        return self.payee is not None and self.asset != TRX


def for_hashing(dumped: Mapping[str, Any]) -> dict[str, Any]:
    """A dumped step, with what was asked in place of what was chosen for it."""
    return {name: value for name, value in dumped.items() if name != "as_asked"} | dict(dumped.get("as_asked", {}))


def _load_step(stored: object) -> object:
    if not isinstance(stored, dict):
        return stored
    if (action := ACTIONS.get(stored.get("action", ""))) is None:
        raise ValueError(f"this version has no action {stored.get('action')!r}")
    return action.model_validate(stored)


def key_id(account: Address, key: SigningKey | None) -> str:
    """ACCOUNT/PERMISSION/KEY, less the last parts if they are unknown. Unlike a name, it holds on any machine."""
    if key and key.signers is not None:
        return f"{account}/{key.permission_id}/+{'+'.join(map(str, key.signers))}"
    if key is None or not (key.address or key.permission_id):
        return str(account)
    return f"{account}/{key.permission_id}" + (f"/{key.address}" if key.address else "")


def has_signers(key_id: str) -> bool:
    return "/+" in key_id


def account_of(key_id: str) -> str:
    return key_id.partition("/")[0]


class Intent(Record):
    sender: Address
    key: SigningKey | None = None  # None if `from` is an address, for which any of the account's keys will do.
    steps: tuple[Annotated[SerializeAsAny[Step], BeforeValidator(_load_step)], ...]
    resource_strategy: Strategy = "batch_cheapest"
    max_cost_sun: int | None = None
    auto_execute: bool = False
    dry_run: bool = False
    idempotency_key: str | None = None
    again: bool = False
    max_in_flight: int = 1
    confirmation: Confirmation = "included"
    # The contacts that its document mentions, as they were when it was first read.
    contacts: dict[str, Address] = Field(default={}, exclude_if=lambda contacts: not contacts)
    on_failure: OnFailure = Field(default="stop", exclude_if=lambda value: value == "stop")

    @property
    def key_id(self) -> str:
        return key_id(self.sender, self.key)

    @property
    def is_sponsored(self) -> bool:
        """Some step has a sender of its own, which the plan's `sender` supplies with what it lacks."""
        return any(step.sender for step in self.steps)

    @property
    def line(self) -> str:
        """Where its run waits. Sponsored runs have a line beside their sponsor's, so as not to hold up that one."""
        return f"{self.sender}+" if self.is_sponsored else str(self.sender)

    def sender_of(self, step: Step) -> Address:
        return step.sender or self.sender

    def by_sender(self) -> dict[Address, "Intent"]:
        """As it would be if each account that has a step were its `from`, to find that account's key by."""
        keys = {self.sender_of(step): step.key if step.sender else self.key for step in self.steps}
        return {sender: self.model_copy(update={"sender": sender, "key": key}) for sender, key in keys.items()}


def place(number: int, step: Step) -> str:
    return f"Row {step.row}" if step.row else f"Step {number}"
