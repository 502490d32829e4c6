"""The configuration, after its file and the environment have been read."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, TypeAdapter, model_validator

from tronplan.model.base import Record
from tronplan.tron.address import Address

# TOML has no null, so "" switches off a contract that a built-in network names.
_Contract = Annotated[Address | None, BeforeValidator(lambda value: None if value == "" else value)]


class Routers(Record):
    """A network's contracts for swaps, besides its `router`, which is SunSwap V2's."""

    other_routers: tuple[Address, ...] = ()  # Of V2, such as those that `router` has replaced.
    first_router: Address | None = None  # The one that a built-in network began with, while `router` is its default.
    v3_router: _Contract = None
    v3_quoter: _Contract = None
    v3_factory: _Contract = None
    universal_router: _Contract = None
    permit2: _Contract = None


def _with_header_names(headers: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[A-Za-z0-9_-]+", name) for name in headers):
        raise ValueError("a header's name has only letters, digits, - and _")
    return headers


_HeadersEnv = Annotated[dict[str, str], AfterValidator(_with_header_names)]  # For each header, a variable's name.


class NodeUrl(Record):
    """One of a network's URLs. What it does not set is the network's."""

    url: str
    headers_env: _HeadersEnv | None = None
    requests_per_second: int | None = Field(default=None, gt=0)


def _as_urls(value: object) -> object:
    """Read here, so that a mistake is named once, and not once for each form that the setting can take."""
    if isinstance(value, str):
        return value
    entries = value if isinstance(value, list | tuple) else [value]
    if not entries or not all(isinstance(entry, str | dict | NodeUrl) for entry in entries):
        raise ValueError("must be a URL, a table with `url`, or a list of those that is not empty")
    tables = [{"url": entry} if isinstance(entry, str) else entry for entry in entries]
    return TypeAdapter(tuple[NodeUrl, ...]).validate_python(tables)


_Urls = Annotated[str | tuple[NodeUrl, ...], BeforeValidator(_as_urls)]
NodeSetting = Literal["full_node", "solidity_node", "json_rpc"]


class Network(Routers):
    full_node: _Urls
    solidity_node: _Urls | None = None  # Default: full_node.
    json_rpc: _Urls | None = None  # Default: full_node + /jsonrpc.
    headers_env: _HeadersEnv = {}
    router: Address | None = None
    tokens: dict[str, Address] = {}
    requests_per_second: int | None = Field(default=None, gt=0)
    explorer: str | None = None  # A transaction's page is this followed by its id.
    note: str | None = None  # Repeated in every result.

    def urls(self, setting: NodeSetting) -> tuple[NodeUrl, ...]:
        value: str | tuple[NodeUrl, ...] | None = getattr(self, setting)
        return (NodeUrl(url=value),) if isinstance(value, str) else value or ()


class ProviderSettings(Record):
    """One `[providers.NAME]` table. The key and the secret come only from the environment."""

    kind: str | None = None  # Which adapter; by default the one called NAME.
    base_url: str | None = None
    enabled: bool = True
    wallet: str | None = None  # For `stake`: the name of the wallet that holds the stake.
    public_ip: str | None = None  # For `netts`: this machine's address, as on the key's allow-list.
    contract: Address | None = None  # For `justlend` on a network of your own: the market,
    implementation: Address | None = None  # and the code behind it.
    key: SecretStr | None = None
    secret: SecretStr | None = None


MIN_VALID_SECONDS, MAX_VALID_SECONDS = 10, 86_400  # A node takes no transaction that lasts longer.


class WalletSettings(Record):
    """One `[wallets.NAME]` table."""

    key_env: str | None = None  # The variable that holds its key. Default: the keystore file of that name.
    address: Address | None = None  # The account that pays, if it is not the key's own.
    permission_id: int = Field(default=0, ge=0)
    share_blocks: bool = True  # Whether its queued transfers may go out together, in waves.
    mnemonic_env: str | None = None  # The variable that holds its recovery phrase.
    xpub: str | None = Field(default=None, repr=False)  # Gives the addresses where the phrase is not.
    path: str | None = None  # Default: TronLink's.
    count: int | None = Field(default=None, gt=0, le=1_000_000, strict=True)  # Makes it NAME/0, NAME/1 and so on.
    signers: tuple[str, ...] | None = None  # Wallets whose keys sign for it together. They may be too few.
    valid_seconds: int = Field(default=MAX_VALID_SECONDS, ge=MIN_VALID_SECONDS, le=MAX_VALID_SECONDS)  # Of an export.

    @property
    def is_derived(self) -> bool:
        return any(each is not None for each in (self.mnemonic_env, self.xpub, self.path, self.count))

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.key_env and self.is_derived:
            raise ValueError(
                "`key_env` is for one key, and goes with none of `mnemonic_env`, `xpub`, `path` and `count`"
            )
        if self.count and (self.address or self.permission_id):
            raise ValueError("with `count`, each address signs for itself, so give no `address` or `permission_id`")
        if self.signers is not None and not self.address:
            raise ValueError("with `signers`, give the `address` of the account that they sign for")
        return self


class PolicySettings(Record):
    max_per_plan: tuple[str, ...] | None = None
    max_per_day: tuple[str, ...] | None = None
    approval_above: tuple[str, ...] | None = None
    allowed_recipients: tuple[Address, ...] | None = None
    allowed_contracts: tuple[Address, ...] | None = None
    allow_unlimited_approval: bool = False
    approval_on_hazard: bool = False

    @property
    def is_empty(self) -> bool:
        """`approval_on_hazard` bounds nothing, so by itself it must not lift mainnet's approval of every plan."""
        return self == PolicySettings(approval_on_hazard=self.approval_on_hazard)


PlanEvent = Literal[
    "plan.needs_approval",
    "plan.awaiting_signatures",
    "plan.outcome_unknown",
    "plan.all_steps_completed",
    "plan.partial_execution",
    "plan.failed",
    "plan.cancelled",
    "plan.final",
]


class ChannelSettings(Record):
    """One `[channels.NAME]` table: an Apprise URL or a webhook. A URL that holds a token belongs in a variable."""

    apprise: SecretStr | None = None
    apprise_env: str | None = None
    webhook: SecretStr | None = None
    webhook_env: str | None = None
    secret_env: str | None = None  # The variable that holds the webhook's signing secret.
    plans: bool = True  # Whether it hears of plans that wait for a person, stop part-way or have an unknown outcome.
    events: tuple[PlanEvent, ...] = ()  # What it hears of every plan, besides.


class Settings(Record):
    network: str = "sandbox"
    database_url: SecretStr | None = None
    wallet: str | None = None  # The default among `wallets`.
    delivery_timeout_seconds: int | None = Field(default=None, gt=0)  # Default: 30 blocks.
    check_seconds: int | None = Field(default=None, gt=0)  # Between readings for rules. Default: 10 blocks.
    networks: dict[str, Network] = {}
    providers: dict[str, ProviderSettings] = {}
    wallets: dict[str, WalletSettings] = {}
    contacts: dict[str, Address] = {}
    policy: PolicySettings | None = None
    channels: dict[str, ChannelSettings] = {}
