"""Customers who pay deposit addresses all through a soak, two monitors that overlap, and the count of what is told."""

import asyncio
import time
from collections import Counter

from tests.support.deposits import XPUB, deposit_address
from tests.support.proxy import answer
from tests.support.sandbox import calldata
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT, account_address, account_key
from tronplan.operations.automation import create_monitor, list_monitors
from tronplan.operations.history import all_pages
from tronplan.operations.operation import PERSON
from tronplan.tron.transaction import call, transfer

ADDRESSES = 50
EVERY_SECONDS = 0.5
PATIENCE_SECONDS = 90
SECRET_VARIABLE, PHRASE_VARIABLE = "SOAK_WEBHOOK_SECRET", "SOAK_DEPOSIT_PHRASE"
CUSTOMER = account_address(MARKET_MAKER)


class Deposits:
    def __init__(self, random, chain, hook):
        self._random, self._chain, self._hook = random, chain, hook
        self._sent = {}  # By txid: the wallet, the asset and the amount.
        self._listed = []
        hook.on("/notices", answer({}))
        self.wallets = {"deposits": {"xpub": XPUB, "mnemonic_env": PHRASE_VARIABLE, "count": ADDRESSES}}
        self.channels = {"books": {"webhook": f"{hook.url}/notices", "secret_env": SECRET_VARIABLE, "plans": False}}

    async def watch(self, service):
        for config in ({"wallets": "deposits"}, {"wallets": ["deposits/0", "deposits/1"], "tokens": "USDT"}):
            await create_monitor(service, {"monitor_type": "incoming_payment", "config": config}, PERSON)

    async def pay_until(self, done):
        while not done.done():
            await asyncio.to_thread(self._pay)
            await asyncio.wait([done], timeout=EVERY_SECONDS)

    def _pay(self):
        """Forks and emptied pools lose some, so only the chain tells which were made."""
        index, amount = int(ADDRESSES * self._random.random() ** 3), self._random.randrange(1, 10**7)
        to, asset = deposit_address(index), self._random.choice(["TRX", str(USDT)])
        data = calldata("transfer(address,uint256)", to, amount)
        operation = transfer(CUSTOMER, to, amount) if asset == "TRX" else call(CUSTOMER, USDT, data)
        transaction = self._chain.sign(account_key(MARKET_MAKER), operation)
        self._sent[transaction.txid.hex()] = f"deposits/{index}", asset, str(amount)
        self._chain.broadcast(transaction)

    async def finish(self, service):
        """Once nothing upsets the chain. What has not been told in time counts as missed."""
        await asyncio.to_thread(self._chain.wait_until, lambda: not self._pending(), "an empty pool")
        last_block, until = self._chain.head().number, time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < until:
            monitors = (await list_monitors(service, {}, PERSON)).rules
            is_read = all(monitor.followed_block >= last_block for monitor in monitors)
            if is_read and not (await service.runtime.store.notices.counts())["pending"]:
                break
            await asyncio.sleep(0.3)
        async for page in all_pages(service, {"direction": "in"}, PERSON):
            self._listed += [payment.as_json() for payment in page.payments if payment.payment_id]

    def _pending(self):
        return self._sent.keys() & set(self._chain.post("/wallet/gettransactionlistfrompending").get("txId", ()))

    def audit(self, found, entries):
        """A notice may come again under its id. Returns how many deposits are on the chain."""
        landed = {entry.transaction.txid.hex(): entry.receipt for entry in entries if entry.receipt.succeeded}
        made = Counter((txid, landed[txid].block_number, *sent) for txid, sent in self._sent.items() if txid in landed)
        told = {request.json["id"]: request.json for request in self._hook.seen("/notices")}
        told = [notice["data"] for notice in told.values() if notice["event"] == "monitor.payment"]
        for where, rows in (("history", self._listed), ("notices", told)):
            seen = Counter(
                tuple(row[name] for name in ("tx_hash", "block", "wallet", "token", "amount")) for row in rows
            )
            found.deposits_missed += [(where, *each) for each in (made - seen).elements()]
            found.deposits_told_twice_or_never_made += [(where, *each) for each in (seen - made).elements()]
        return made.total()
