"""Checks each thing that a plan depends on, so that one fault does not hide the next. It buys and sends nothing."""

import asyncio
from collections.abc import Awaitable
from contextlib import AsyncExitStack, closing
from typing import Literal

import httpx2

from tronplan.config.loading import Config, provider_variable
from tronplan.errors import ConfigError, Error
from tronplan.keys.joint import JointWallet
from tronplan.keys.keyring import KEY_VARIABLE, Keyring
from tronplan.keys.ranges import AddressRange
from tronplan.keys.wallet import Wallet
from tronplan.market.provider import Answer
from tronplan.model.clock import now_ms
from tronplan.model.market import Need
from tronplan.model.names import Names
from tronplan.model.results import NetworkResult, Omissible, Result
from tronplan.node import decode
from tronplan.node.api import Node
from tronplan.notify import Notifier
from tronplan.operations.comparison import MOST_BLOCKS, Comparison, compare
from tronplan.operations.doctor_nodes import Finding, Health, NodeChecks
from tronplan.operations.doctor_payments import incoming_payments
from tronplan.operations.prices import DEFAULT_AMOUNTS
from tronplan.policy.policy import Policy
from tronplan.runtime import wiring
from tronplan.runtime.nodes import build_node
from tronplan.store.database import is_damaged
from tronplan.store.store import Store
from tronplan.tron.address import Address
from tronplan.tron.amounts import trx_text
from tronplan.tron.chain import MAINNET_CHAIN_ID
from tronplan.tron.text import counted

CHECK_SECONDS = 30

STARTER_POLICY = """\
[policy]
approval_above = ["200 TRX", "100 USDT"]   # Below this, a plan runs alone.
max_per_plan = ["5000 TRX", "1000 USDT"]   # Above this, it is refused.
max_per_day = ["10000 TRX", "2000 USDT"]
approval_on_hazard = true                  # A likely mistake, such as a look-alike address, waits for a person.
"""


class Check(Result):
    name: str
    status: Health
    message: str


class Diagnosis(NetworkResult):
    status: Literal["ok", "error"]
    config_file: str
    checks: list[Check]
    starter_policy: Omissible[str] = None
    comparison: Omissible[Comparison] = None


async def diagnose(config: Config, calls_to_compare: int | None = None) -> Diagnosis:
    """A configuration that cannot be used at all raises, as it does in any command."""
    doctor = _Doctor(config)
    async with AsyncExitStack() as stack:
        await doctor.examine(await wiring.open_http(config, stack), calls_to_compare)
    return Diagnosis(
        network=config.settings.network,
        note=config.network.note,
        status="error" if any(check.status == "error" for check in doctor.checks) else "ok",
        config_file=str(config.file),
        checks=doctor.checks,
        starter_policy=STARTER_POLICY if doctor.lacks_policy else None,
        comparison=doctor.comparison,
    )


class _Doctor:
    def __init__(self, config: Config) -> None:
        self.checks: list[Check] = []
        self.comparison: Comparison | None = None
        self._config, self._wallets = config, Keyring(config)
        self._chain_id: int | None = None  # Known once the node has answered.
        self._deliveries: dict[str, Finding] = {}  # By channel, once the database has been read.
        self._follows_payments = False
        Policy(config.settings.policy, Names(config.network.tokens, config.network.router))

    @property
    def lacks_policy(self) -> bool:
        settings = self._config.settings
        is_mainnet = self._chain_id == MAINNET_CHAIN_ID if self._chain_id else settings.network == "mainnet"
        return is_mainnet and (settings.policy is None or settings.policy.is_empty)

    async def examine(self, http: httpx2.AsyncClient, calls_to_compare: int | None) -> None:
        config, network = self._config, self._config.network
        node = build_node(config, http)
        market = wiring.build_market(config, http, node, self._wallets)
        nodes = NodeChecks(config, node)
        await self._check({"database": self._database(), **nodes.full_nodes()})
        self._chain_id = await nodes.settle_chain_id()
        if self._chain_id is not None:
            contracts = {**network.tokens, **({"router": network.router} if network.router else {})}
            await self._check(
                nodes.services() | {name: self._contract(node, address) for name, address in contracts.items()}
            )
            is_needed = bool(self._wallets.ranges) or self._follows_payments
            await self._check({"incoming payments": incoming_payments(node, is_needed)})
        await self._check({f"wallet {w.name}": self._wallet(node, w) for w in self._wallets.by_name.values()})
        await self._check({f"wallet {name}": self._range(each) for name, each in self._wallets.ranges.items()})
        for name, error in self._wallets.unreadable.items():
            self._note(f"wallet {name}", "error", f"{error.message}. {error.remedy}")
        if not self._wallets.listed and not self._wallets.unreadable:
            self._note("wallet", "warning", f"There is none. Run `tronplan wallet new`, or set {KEY_VARIABLE}.")
        answers = await market.quote(Need(resource="energy", amount=DEFAULT_AMOUNTS["energy"]))
        findings = {answer.provider: self._provider(answer) for answer in answers}
        for name, finding in findings.items():
            self._note(name, *finding)
        if not any(health == "ok" for health, _ in findings.values()):
            self._note("providers", "warning", "None can be bought from, so plans burn TRX for their energy.")
        self._note("policy", *self._policy())
        for name in config.settings.channels:
            self._note(f"channel {name}", *self._channel(name))
        if calls_to_compare:
            self._note("comparison", *await self._compare(node, calls_to_compare))

    def _note(self, name: str, status: Health, message: str) -> None:
        self.checks.append(Check(name=name, status=status, message=message))

    async def _check(self, checks: dict[str, Awaitable[Finding]]) -> None:
        for name, finding in zip(checks, await asyncio.gather(*map(_finding, checks.values())), strict=True):
            self._note(name, *finding)

    async def _database(self) -> Finding:
        self._config.make_home()
        with closing(await asyncio.to_thread(Store, self._config.database_url)) as store:
            await store.workers.require_writable()
            database = store.database
            if (chain_id := await store.rules.newest_chain_id(self._config.settings.network)) is not None:
                self._follows_payments = await store.incoming.follows_any(chain_id)
            self._deliveries = {name: await _deliveries(store, name) for name in self._config.settings.channels}
        found = f"{'SQLite' if database.file else 'PostgreSQL'}, {database.url.database}"
        if database.dbos_file is not None and await asyncio.to_thread(is_damaged, database.dbos_file):
            return "warning", f"{found}. The queues' file {database.dbos_file} is damaged; the engine makes it anew."
        return "ok", found

    async def _compare(self, node: Node, count: int) -> Finding:
        if self._chain_id is None:
            return "error", "It needs a node that answers."
        try:
            found = self.comparison = await compare(node, count)
        except Error as error:
            return "error", error.message
        figures = f"{found.compared:,} compared, {found.equal:,} equal ({found.reverted:,} of them reverts)"
        if found.differences:
            return "error", f"{figures}. Do not trust the figures of plans that make calls like those that differ."
        if (taken := found.compared + sum(found.skipped.values())) < count:
            return "warning", f"{figures}. The newest {MOST_BLOCKS} blocks hold only {counted(taken, 'contract call')}."
        if found.compared * 2 <= taken:
            return "warning", f"{figures}. Too many were skipped for that to show much."
        if found.reverted == found.equal:
            return "warning", f"{figures}. No call ran to its end, so that shows little."
        return "ok", figures

    async def _contract(self, node: Node, address: Address) -> Finding:
        if (await node.contract(address)).get("runtimecode"):
            return "ok", str(address)
        return "error", f"There is no contract at {address}."

    async def _range(self, addresses: AddressRange) -> Finding:
        found = f"{addresses.count:,} addresses, from {addresses.address(0)}"
        if addresses.can_sign:
            await addresses.wallet(0).unlock()
            return "ok", found
        if addresses.is_watch_only:
            return "ok", f"{found}. Only the xpub is here, so a worker that has the phrase must sign."
        return "warning", f"{found}. The phrase is locked, so they only simulate: set TRONPLAN_PASSPHRASE."

    async def _wallet(self, node: Node, wallet: Wallet) -> Finding:
        if wallet.open_signer:
            await wallet.unlock()
        found = str(wallet.address)
        if self._chain_id is not None:
            self._wallets.refuse_public_key(wallet, self._chain_id)
            is_signer = any(wallet.key_address in keys for keys in self._wallets.signers.values())
            if record := await node.account(wallet.address):
                account = decode.account(record, now_ms())
                if refusal := wallet.cannot_sign(account, with_others=isinstance(wallet, JointWallet)):
                    return "error", f"{refusal.message[0].upper()}{refusal.message[1:]}. {refusal.remedy}"
                found += f", {trx_text(record.get('balance', 0))}"
                if lack := wallet.cannot_sign(account):
                    found += f". Its plans wait for signatures: {lack.message}"
            elif isinstance(wallet, JointWallet) or not is_signer:  # A key needs no account to sign for another.
                return "warning", f"{found} is not activated. Send it some TRX."
        if wallet.open_signer is None:
            return "warning", f"{found}. Its key is locked or elsewhere, so it only simulates: set TRONPLAN_PASSPHRASE."
        return "ok", found

    def _provider(self, answer: Answer) -> Finding:
        variable = provider_variable(answer.provider, "KEY")
        has_key = self._config.secret(variable) is not None
        if answer.status == "no_key" or answer.account == "no_key":
            return ("error", answer.note or "") if has_key else ("unused", f"No key: set {variable} to buy here.")
        if answer.quote is None or answer.account == "unreadable":
            is_chosen = has_key or answer.provider in self._config.settings.providers
            return "error" if is_chosen and answer.status != "not_offered" else "warning", answer.note or ""
        quote, balance_sun = answer.quote, answer.balance_sun
        amount = quote.covering(DEFAULT_AMOUNTS["energy"])
        offer = f"{amount:,} energy for {trx_text(quote.total_sun(amount))}{', made up' if quote.made_up else ''}"
        if quote.blocked:
            return "warning", quote.blocked
        if balance_sun is None:
            return "ok", offer
        if balance_sun < quote.total_sun(amount):
            return "warning", f"The key works, but the balance is only {trx_text(balance_sun)}; it asks {offer}."
        return "ok", f"the key works, balance {trx_text(balance_sun)}, {offer}"

    def _channel(self, name: str) -> Finding:
        """Only a worker sends notices, so what is unset here may be set for it."""
        health, message = self._deliveries.get(name, ("warning", "Its deliveries could not be read."))
        try:
            Notifier({name: self._config.settings.channels[name]}, self._config.environment)
        except ConfigError as error:
            return "warning", f"A worker would not start here: {error.message.removesuffix('.')}. {message}"
        return health, message

    def _policy(self) -> Finding:
        if self.lacks_policy:
            return "warning", "There is none, so on mainnet every plan needs a person's approval."
        if (policy := self._config.settings.policy) is None:
            return "unused", "There is none, so nothing limits a plan."
        return "ok", ", ".join(policy.model_dump(exclude_defaults=True)) or "no limits"


async def _deliveries(store: Store, channel: str) -> Finding:
    if failing := await store.channels.failing([channel]):
        return "warning", failing[0].message
    if not (totals := await store.channels.totals(channel)):
        return "ok", "No notice was due in the last 7 days, so it is untried."
    figures = f"{totals['delivered']:,} delivered, {totals['pending']:,} waiting and {totals['abandoned']:,} given up"
    return "warning" if totals["abandoned"] else "ok", f"Notices of the last 7 days: {figures}."


async def _finding(check: Awaitable[Finding]) -> Finding:
    try:
        return await asyncio.wait_for(check, CHECK_SECONDS)
    except TimeoutError:
        return "error", f"No answer within {CHECK_SECONDS} s."
    except Error as error:
        return "error", error.message
