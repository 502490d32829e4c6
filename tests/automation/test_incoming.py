"""The monitor of incoming payments. Most tests drive the follower by hand, on a chain that moves only when told."""

import asyncio
import json
from contextlib import AsyncExitStack
from functools import partial

import pytest

from tests.automation.helpers import TRX, USDT_UNIT, monitor, working
from tests.support.agent import in_process
from tests.support.bytecode import init_code, op
from tests.support.deposits import PHRASE, deposit_address, deposit_key, deposits_table
from tests.support.faults import dissenting, lagging
from tests.support.proxy import Proxy, answer, rewrite
from tests.support.sandbox import SteppedChain, calldata
from tests.support.sponsored import phrase_table, sent_from
from tests.support.stage import NON_HOLDER, WALLET, Stage, intent, send_usdt, swap
from tronplan.automation.incoming import Follower
from tronplan.cli import main
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.errors import InputError
from tronplan.operations.automation import cancel_monitor, create_monitor, get_standing_order, pause_standing_order
from tronplan.operations.doctor import diagnose
from tronplan.operations.history import get_history
from tronplan.operations.operation import PERSON
from tronplan.operations.service import Service
from tronplan.store.tables import notices
from tronplan.tron.transaction import call
from tronplan.tron.trc20 import TRANSFER_EVENT

CUSTOMER, CUSTOMER_KEY = account_address(6), account_key(6)
TO, AMOUNT = op("CALLDATALOAD", 4), op("CALLDATALOAD", 36)
FORWARDER = op("CALL", op("GAS"), TO, op("CALLVALUE"), 0, 0, 0, 0)
FAKE_TOKEN = op("MSTORE", 0, AMOUNT) + op("LOG3", 0, 32, TRANSFER_EVENT, op("CALLER"), TO)


def calling_twice(token):
    """It passes its call on to the token, twice."""
    once = op("POP", op("CALL", op("GAS"), token, 0, 0, op("CALLDATASIZE"), 0, 0))
    return op("CALLDATACOPY", 0, 0, op("CALLDATASIZE")) + once + once


class Desk:
    """A processor's database and node. Nothing sends its notices, so they are read where they wait."""

    def __init__(self, chain, stage, node, stack):
        self.chain, self.stage, self.node, self._stack = chain, stage, node, stack

    def configure(self, count=20, top="", tables=""):
        webhook = f'webhook = "{self.node.url}/notices"\nsecret_env = "SECRET"\n'
        self.stage.configure(
            f"[channels.books]\n{webhook}[channels.ops]\n{webhook}{deposits_table(count) if count else ''}{tables}",
            url=self.node.url,
            top=top,
        )

    async def open(self):
        """As another process would."""
        self.service = await self._stack.enter_async_context(Service(self.stage.config(), engine="off"))
        self.follower = Follower(self.service.runtime, await self.service.runtime.chain_id())
        return self.follower

    async def watch(self, channels=("books",), **config):
        document = monitor("incoming_payment", **config) | {"channels": list(channels)}
        return await create_monitor(self.service, document, PERSON)

    def pay(self, to, amount, token=USDT, key=CUSTOMER_KEY):
        to = deposit_address(to) if isinstance(to, int) else to
        if token == "TRX":
            return self.chain.pay(key, to, amount)
        return self.chain.call(key, token, "transfer(address,uint256)", to, amount)

    async def catch_up(self, *followers):
        self.chain.mine(3)
        while any(await asyncio.gather(*(each.look() for each in followers or [self.follower]))):
            pass

    def told(self, channel="books", event="monitor.payment"):
        rows = self.service.runtime.store.database.rows(notices.select().filter_by(channel=channel).order_by("number"))
        return [notice for row in rows if (notice := json.loads(row.notice))["event"] == event]

    def amounts(self, channel="books"):
        return [int(notice["data"]["amount"]) for notice in self.told(channel)]

    async def history(self):
        return await get_history(self.service, {"direction": "in"}, PERSON)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def desk(tmp_path, monkeypatch, _own_home):
    monkeypatch.setattr("tronplan.node.transport.RETRY_DELAYS_SECONDS", ())
    with SteppedChain(tmp_path / "chain.sqlite") as chain, Proxy(chain.sandbox) as node:
        chain.sandbox.set_solid_lag(2)
        stage = Stage(chain.sandbox, chain.url, tmp_path / "home", monkeypatch)
        async with AsyncExitStack() as stack:
            stack.enter_context(stage.chain)
            desk = Desk(chain, stage, node, stack)
            desk.configure()
            await desk.open()
            yield desk


@pytest.mark.anyio
async def test_each_real_payment_is_told_and_listed_and_nothing_else_is(desk):
    chain = desk.chain
    codes = FORWARDER, FORWARDER + op("REVERT", 0, 0), FAKE_TOKEN, calling_twice(USDT)
    forwarder, failing, fake, batcher = (chain.deploy(CUSTOMER_KEY, init_code(code)) for code in codes)
    desk.pay(batcher, 100 * USDT_UNIT)
    desk.pay(1, 99 * USDT_UNIT)  # Before the monitor.
    rule = await desk.watch(wallets=["deposits"], tokens=["USDT", "TRX"], minimum="1 USDT")

    first = desk.pay(17, 2**33 + 1)
    desk.pay(3, 2 * TRX, "TRX")
    chain.call(CUSTOMER_KEY, forwarder, "pay(address)", deposit_address(4), value=3 * TRX)
    desk.pay(5, USDT_UNIT, batcher)
    desk.pay(6, USDT_UNIT - 1)
    desk.pay(6, 0)
    desk.pay(20, 7 * USDT_UNIT)
    desk.pay(6, 8 * USDT_UNIT, fake)
    reverted = call(CUSTOMER, failing, calldata("pay(address)", deposit_address(4)), 9 * TRX)
    overdrawn = call(CUSTOMER, USDT, calldata("transfer(address,uint256)", deposit_address(4), 10**20))
    assert not any(chain.send(CUSTOMER_KEY, each).succeeded for each in (reverted, overdrawn))
    await desk.catch_up()
    desk.pay(7, 11 * USDT_UNIT)
    await desk.follower.look()
    chain.sandbox.replace_blocks(1)
    await desk.catch_up()

    told, history = desk.told(), await desk.history()
    assert [(each["data"]["wallet"], each["data"]["symbol"], int(each["data"]["amount"])) for each in told] == [
        ("deposits/17", "USDT", 2**33 + 1),
        ("deposits/3", "TRX", 2 * TRX),
        ("deposits/4", "TRX", 3 * TRX),
        *[("deposits/5", "USDT", USDT_UNIT)] * 2,
    ]
    expected = {"to": str(deposit_address(17)), "from": str(CUSTOMER), "from_wallet": None, "token": str(USDT)}
    expected |= {"tx_hash": first.txid.hex(), "block": first.block_number, "decimals": 6, "rule_id": rule.id}
    assert expected.items() <= told[0]["data"].items()
    assert told[0]["id"] == f"{first.txid.hex()}-log0"
    assert [payment.payment_id for payment in history.payments[::-1]] == [notice["id"] for notice in told]
    assert dict(map(reversed, history.totals.in_words())) == {"5 TRX": "In", "8591.934593 USDT": "In"}
    assert not desk.told("ops")


@pytest.mark.anyio
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_workers_at_once_and_overlapping_monitors_tell_each_channel_once(desk, database, request):
    if database == "postgresql":
        desk.configure(top=f'database_url = "{request.getfixturevalue("postgres_url")}"')
    followers = [await desk.open(), await desk.open()]
    await desk.watch(wallets="deposits")
    await desk.watch(wallets=["deposits", "deposits/2"], channels=["books", "ops"], minimum="2 USDT")
    late = await desk.watch(address=deposit_address(1), channels=["books", "ops"])
    await pause_standing_order(desk.service, {"monitor_id": late.id}, PERSON)
    first = desk.pay(1, USDT_UNIT)
    desk.pay(2, 2 * USDT_UNIT)
    await desk.catch_up(*followers)
    assert (desk.amounts(), desk.amounts("ops")) == ([USDT_UNIT, 2 * USDT_UNIT], [2 * USDT_UNIT])

    await pause_standing_order(desk.service, {"monitor_id": late.id, "paused": False}, PERSON)
    await desk.watch(wallets="deposits", from_block=first.block_number)
    await desk.catch_up(await desk.open(), *followers)

    assert (desk.amounts(), desk.amounts("ops")) == ([USDT_UNIT, 2 * USDT_UNIT], [2 * USDT_UNIT, USDT_UNIT])
    assert (await desk.history()).totals.count == 2
    shown = await get_standing_order(desk.service, {"monitor_id": late.id}, PERSON)
    assert [event.event for event in shown.history].count("payment") == 1


def another_chain(reply):
    return reply | {"blockID": "ab" * 32} if "number" not in reply["block_header"]["raw_data"] else reply


def without_transactions(reply):
    return {"block": [{key: block[key] for key in ("blockID", "block_header")} for block in reply["block"]]}


@pytest.mark.anyio
async def test_a_node_that_could_hide_a_payment_is_waited_out_and_reported(desk):
    await desk.watch(wallets="deposits")
    faults = [
        ("blocknum", answer([]), "receipts of block"),
        ("blocknum", answer("this API is closed because this node is a lite fullnode"), "lite fullnode"),
        ("", lagging(desk.chain.sandbox), "lacks some of the blocks"),
        ("", dissenting, "receipts of block"),
        ("limitnext", rewrite(lambda reply: {"block": reply["block"][1:]}), "lacks some of the blocks"),
        ("limitnext", rewrite(without_transactions), "without its transactions"),
        ("solidity/getblock", rewrite(another_chain), "on another chain"),
    ]
    for count, (ending, hook, cause) in enumerate(faults, 1):
        desk.pay(1, count)
        desk.chain.mine(3)
        follower, fault = await desk.open(), desk.node.on(ending, hook)
        for _ in range(4):
            await follower.look()
            await follower.review()
        assert desk.amounts() == list(range(1, count))
        assert cause in desk.told(event="monitor.unreadable")[count - 1]["body"]
        desk.node.off(fault)
        await desk.catch_up()
        await follower.review()
        assert desk.amounts() == list(range(1, count + 1))
    assert len(desk.told(event="monitor.readable")) == len(faults)


@pytest.mark.anyio
async def test_a_long_stop_takes_few_requests_and_holds_up_no_other_monitor(desk):
    await desk.watch(wallets="deposits")
    desk.pay(1, 1)
    desk.chain.mine(500)
    desk.pay(1, 2)
    await desk.watch(address=NON_HOLDER)
    desk.pay(NON_HOLDER, 3)
    del desk.node.requests[:]

    await desk.catch_up()

    assert desk.amounts() == [3, 1, 2]
    assert len(desk.node.requests) <= 25
    desk.pay(1, 4)
    del desk.node.requests[:]
    for _ in range(3):
        await desk.follower.look()
        desk.chain.mine()
    assert (desk.amounts()[-1], len(desk.node.requests)) == (4, 4)


@pytest.mark.anyio
async def test_a_raised_count_holds_for_workers_that_have_not_restarted(desk):
    await desk.watch(wallets="deposits")
    old, other_old = desk.follower, await desk.open()
    await desk.catch_up(old)
    desk.configure(count=30)
    desk.pay(29, 1)
    await desk.catch_up(old)
    desk.configure(count=20)  # As on a machine whose file is not changed yet.
    desk.pay(28, 2)
    await desk.catch_up(other_old)
    assert [notice["data"]["wallet"] for notice in desk.told()] == ["deposits/29", "deposits/28"]

    desk.configure(count=None)
    desk.pay(1, 3)
    without = await desk.open()
    for _ in range(3):
        await desk.catch_up(without)
        await without.review()
    assert "the wallet deposits" in desk.told(event="monitor.unreadable")[0]["body"]
    await desk.catch_up(old)
    assert desk.amounts() == [1, 2, 3]


@pytest.mark.anyio
async def test_a_count_holds_that_only_the_monitors_maker_or_an_idle_worker_has(desk):
    old, runtime = desk.follower, desk.service.runtime
    stored = partial(runtime.store.incoming.widest, {runtime.wallets.ranges["deposits"].key_id: 1})
    desk.configure(count=25)
    desk.stage.set_environment(SECRET="whsec_" + "A" * 32)
    async with Service(desk.stage.config(), engine="lasting"), asyncio.timeout(60):
        while [*(await stored()).values()] != [25]:
            await asyncio.sleep(0.05)
    desk.configure(count=30)
    await desk.open()
    await desk.watch(wallets="deposits")
    desk.configure(count=20)
    desk.pay(29, 1)
    await desk.catch_up(old)
    assert desk.amounts() == [1]


@pytest.mark.anyio
async def test_a_monitor_that_replaces_others_leaves_no_gap_or_warns_of_it(desk, monkeypatch):
    old, _ = await desk.watch(wallets="deposits"), await desk.watch(wallets="default")
    await desk.watch(wallets="deposits", tokens="TRX")
    await cancel_monitor(desk.service, {"monitor_id": old.id}, PERSON)
    paid = desk.pay(1, 1)
    await desk.catch_up()
    new = await desk.watch(wallets=["deposits", "default"])
    await cancel_monitor(desk.service, {"monitor_id": new.id}, PERSON)
    with monkeypatch.context() as patch:
        patch.setattr("tronplan.automation.incoming.HANDOVER_BLOCKS", 2)
        late = await desk.watch(wallets="deposits")
    assert any(f"from_block {paid.block_number}." in warning for warning in late.warnings)
    assert new.followed_block == old.followed_block < paid.block_number < late.followed_block


@pytest.mark.anyio
async def test_sweeps_are_no_payments_but_a_withdrawal_to_a_customer_is(desk):
    await desk.watch(wallets=["deposits", "default"])
    desk.pay(1, 5 * USDT_UNIT)
    desk.pay(1, 50 * TRX, "TRX")
    desk.pay(WALLET, 4 * USDT_UNIT, key=deposit_key(1))
    desk.pay(2, USDT_UNIT, key=deposit_key(1))
    desk.pay(3, 2 * USDT_UNIT, key=account_key(0))
    desk.pay(WALLET, 3 * USDT_UNIT)

    await desk.catch_up()

    assert [(n["data"]["from_wallet"], n["data"]["wallet"]) for n in desk.told()] == [
        *[(None, "deposits/1")] * 2,
        ("default", "deposits/3"),
        (None, "default"),
    ]

    desk.configure(top='wallet = "deposits/1"', tables=f'[wallets.cold]\naddress = "{WALLET}"')
    await desk.open()
    desk.pay(1, 3)
    desk.pay(WALLET, 1, key=deposit_key(1))
    desk.pay(2, 2, key=deposit_key(1))
    await desk.catch_up()
    assert desk.amounts()[4:] == [3, 2]


@pytest.mark.anyio
async def test_mistakes_in_the_configuration_are_named(desk):
    for config, cause in [
        ({"wallets": ["depositz"]}, "there is no wallet 'depositz'"),
        ({"wallets": ["deposits/20"]}, "deposits/0 to deposits/19"),
        ({"wallets": []}, "empty list"),
        ({"wallets": [7]}, "wallets' names"),
        ({"tokens": [str(NON_HOLDER)]}, "not a token on this network"),
        ({"tokens": ["TRX"], "minimum": "1 USDT"}, "not among the tokens"),
        ({"minimum": 5}, "with its unit"),
        ({"minimum": ["1 TRX", "2 TRX"]}, "two minimums"),
        ({"minimum": "5 energy"}, "not in energy"),
        ({"from_block": 10**9}, "after the next block"),
    ]:
        with pytest.raises(InputError, match=cause):
            await desk.watch(**config)


@pytest.mark.anyio
async def test_doctor_says_when_trx_paid_by_contracts_would_go_unseen(desk):
    async def finding():
        (check,) = (each for each in (await diagnose(desk.stage.config())).checks if each.name == "incoming payments")
        return check.status, "vm.saveInternalTx" in check.message

    desk.chain.swap_on_v2(USDT, "TRX", USDT_UNIT)
    desk.chain.mine(150)
    assert await finding() == ("ok", False)
    desk.node.on("blocknum", rewrite(lambda reply: [each | {"internal_transactions": []} for each in reply]), times=2)
    assert await finding() == ("warning", True)
    desk.node.on("blocknum", answer([]))
    assert await finding() == ("error", False)


def test_a_worker_tells_a_webhook_of_deposits_and_not_of_the_sweep_that_it_runs(office, capsys):
    office.stage.set_environment(DEPOSIT_PHRASE=PHRASE)
    office.configure(phrase_table(20))
    office.stage.sandbox.set_solid_lag(2)
    with in_process(engine="off") as agent:
        made = agent.call("create_monitor", **monitor("incoming_payment", wallets=["deposits", "default"]))
    assert made["summary"].endswith("is paid to any address of deposits or default: notify")

    def deposit(index):
        return office.chain.call(CUSTOMER_KEY, USDT, "transfer(address,uint256)", deposit_address(index), 12_500_000)

    with working():
        paid = [deposit(17)]
        sweep = intent(sent_from(17, send_usdt(WALLET, "all")), resource_strategy="no_resources")
        for document in (sweep, intent(swap("TRX", "USDT", "10 TRX"))):
            assert office.client.execute(document).status == "all_steps_completed"
        paid.append(deposit(18))
        office.until(lambda: any("deposits/18" in each["body"] for each in office.notices(made["id"])), "the notice")

    assert [(each["data"]["wallet"], each["data"]["tx_hash"]) for each in office.notices(made["id"])] == [
        ("deposits/17", paid[0].txid.hex()),
        ("deposits/18", paid[1].txid.hex()),
    ]
    assert [each.wallet for each in office.client.history(direction="in").payments] == [
        "deposits/18",
        None,
        "deposits/17",
    ]
    assert main(["monitors", "show", made["id"]]) == main(["history", "--address", "deposits/17"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "all payments up to block" in shown and "Out 12.5 USDT Of that, swept 12.5 USDT In 12.5 USDT" in shown
