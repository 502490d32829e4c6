"""Each delegation is credited to one rental: first the rule by itself, then runs against a provider."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.automation.helpers import run
from tests.engine import rows
from tests.engine.rows import rental
from tests.support.providers.delegation import Staker
from tests.support.proxy import Proxy, rewrite
from tests.support.stage import HOLDER, WALLET, intent, step
from tronplan.config.sandbox_accounts import account_key
from tronplan.engine.credit import UNLISTED, Delivery, closed, credits
from tronplan.model.run import Share
from tronplan.store import tables
from tronplan.store.runs import Overtaken
from tronplan.store.store import Store
from tronplan.tron import wire_pb2 as wire

A, B, ABSENT = "a" * 64, "b" * 64, "c" * 64
WHOLE = 100_000


def seen(a=WHOLE, b=0):
    return [Delivery(txid, txid[0].upper(), units, 11) for txid, units in ((A, a), (B, b)) if units]


def other(*arguments, **fields):
    return [rental(*arguments, number=2, **fields)]


def credited(found):
    return [closed(other()[0], found, 12)]


CASES = {  # The rental, the others, the delegations and the rise in the limit; what it gets at once, and in the end.
    "named": (rental(txids=[B]), [], seen(b=WHOLE), 0, {B: WHOLE}, {B: WHOLE}),
    "named in another spelling": (rental(txids=[f"0x{B.upper()}"]), [], seen(b=WHOLE), 0, {B: WHOLE}, {B: WHOLE}),
    "named while another waits": (rental(txids=[A]), other(), seen(), 0, {A: WHOLE}, {A: WHOLE}),
    "named for two": (rental(txids=[A]), credited({A: WHOLE}), seen(), WHOLE, {}, {}),
    "named for two, and both came": (rental(txids=[A]), credited({A: WHOLE}), seen(b=WHOLE), 0, *[{B: WHOLE}] * 2),
    "one transaction fills two": (rental(txids=[A]), credited({A: WHOLE}), seen(2 * WHOLE), 0, *[{A: WHOLE}] * 2),
    "the rounding of another's": (rental(), credited({A: WHOLE}), seen(105_000), 105_000, {}, {}),
    "named but absent": (rental(txids=[ABSENT], filled=WHOLE), [], seen(), WHOLE, {}, {A: WHOLE}),
    "named but absent, and another's": (rental(txids=[ABSENT]), other(txids=[A]), seen(), WHOLE, {}, {}),
    "short, and a stranger's": (rental(txids=[A], filled=500), [], seen(1_000, WHOLE), 0, *[{A: 1_000}] * 2),
    "one of two named": (rental(txids=[A]), [], seen(60_000, 40_000), 0, *[{A: 60_000, B: 40_000}] * 2),
    "unnamed": (rental(), [], seen(), 0, {A: WHOLE}, {A: WHOLE}),
    "unnamed, the nearest in size": (rental(), [], seen(500_000, 100_004), 0, {B: WHOLE}, {B: WHOLE}),
    "named for another": (rental(filled=WHOLE), other(txids=[A]), seen(), WHOLE, {}, {}),
    "one for two": (rental(), other(), seen(), WHOLE, {}, {A: WHOLE}),
    "two for two": (rental(), other(), seen(b=WHOLE), 0, {A: WHOLE}, {A: WHOLE}),
    "the other is filled": (rental(), other(filled=WHOLE), seen(), WHOLE, {}, {}),
    "the other's size": (rental(), other(amount=65_000), seen(65_000), 65_000, {}, {}),
    "own stake, open": (rental(), other(staker="A"), seen(), WHOLE, {}, {}),
    "own stake beside it": (rental(), other(staker="A"), seen(b=WHOLE), 0, {B: WHOLE}, {B: WHOLE}),
    "delivered by the release": (rental(), other("delivered", closed_block=11), seen(), WHOLE, {}, {}),
    "by a contract": (rental(txids=[ABSENT]), [], [], WHOLE, *[{UNLISTED: WHOLE}] * 2),
    "by a contract, to another": (rental(), credited({UNLISTED: WHOLE}), [], WHOLE, {}, {}),
    "by a contract, to both": (rental(), credited({UNLISTED: WHOLE}), [], 2 * WHOLE, *[{UNLISTED: WHOLE}] * 2),
    "by a contract, one after the other": (
        rental(limit_before=WHOLE),
        credited({UNLISTED: WHOLE}),
        [],
        WHOLE,
        *[{UNLISTED: WHOLE}] * 2,
    ),
    "the ratio's drift": (rental(), [], [], 900, {}, {}),
}


@pytest.mark.parametrize(("ours", "others", "deliveries", "rise", "at_once", "in_the_end"), CASES.values(), ids=CASES)
def test_what_a_rental_is_credited_with(ours, others, deliveries, rise, at_once, in_the_end):
    found = [credits(ours, others, deliveries, rise, named_only=False, final=final) for final in (False, True)]
    assert found == [at_once, in_the_end]


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return f"sqlite:///{tmp_path}/db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def test_of_stores_that_credit_one_delegation_at_once_only_one_succeeds(url):
    blank = {c.name: c.type.python_type() for c in tables.runs.c if not c.nullable}
    claims = [(rows.run(id=str(number)), rental(number=number)) for number in range(4)]
    with closing(Store(url)) as store:
        for each, ours in claims:
            with store.database.write() as connection:
                connection.execute(tables.runs.insert(), blank | {"id": each.id})
            assert run(store.rentals.add([(each, Share(0, 1, 1, 1))], 1, [ours]))
        besides = [run(store.rentals.beside(1, [ours])) for _, ours in claims]
        assert [len(others) for each in besides for others in each.values()] == [3] * 4
        assert list(run(store.rentals.beside(2, [rental()])).values()) == [[]]

    def claim(pair, beside):
        with closing(Store(url)) as store:
            run(store.rentals.update(pair[0], 1, [closed(pair[1], {A: WHOLE}, 12)], beside))

    with ThreadPoolExecutor(4) as pool:
        errors = [
            each.exception() for each in [pool.submit(claim, *pair) for pair in zip(claims, besides, strict=True)]
        ]
    assert errors.count(None) == 1 and sum(isinstance(error, Overtaken) for error in errors) == 3


class Scene:
    """A provider that delivers only when it is told to, and an engine whose deadline comes only when it is told to."""

    def __init__(self, stage, server, service, client):
        self.stage, self.server, self.service, self.client = stage, server, service, client

    def order(self, wallet=WALLET):
        count = len(self.server.orders)
        buy = step("buy_resource", resource_type="energy", amount=WHOLE, target_address=WALLET)
        plan_id = self.client.execute(intent(buy, again=True) | {"from": str(wallet)}, wait=False).plan_id
        self.stage.chain.wait_until(lambda: self.states(plan_id) == ["placed"], "the order")
        return plan_id, self.server.orders[count]

    def states(self, plan_id):
        return [each.state for each in run(self.service.runtime.store.runs.get(plan_id)).rentals]

    def outcome(self, plan_id):
        self.stage.chain.wait_until(lambda: self.states(plan_id) != ["placed"], "the rental's end")
        return self.states(plan_id)[0]

    def outcome_at_the_deadline(self, plan_id):
        self.stage.chain.wait_blocks(6)
        self.service.runtime.clock.ahead_seconds += 301
        return self.outcome(plan_id)


@pytest.fixture
def scene(stage, market, start_engine):
    clients = ExitStack()

    def start(top="", **switches):
        stage.set_environment(SECOND_KEY=account_key(1).hex())
        top, wallet = f"delivery_timeout_seconds = 300\n{top}", '[wallets.second]\nkey_env = "SECOND_KEY"\n'
        (server,) = market(top, wallet, catfee={"delivery": "never", **switches})
        return Scene(stage, server, start_engine(), clients.enter_context(stage.client(run_engine=False)))

    with clients:
        yield start


def test_of_two_wallets_that_rent_for_one_address_only_the_one_that_was_served_is_told_so(scene, url):
    scene = scene(f'database_url = "{url}"')
    (first, _), (second, order) = scene.order(), scene.order(HOLDER)
    scene.server.deliver(order)
    assert (scene.outcome(second), scene.outcome_at_the_deadline(first)) == ("delivered", "undelivered")
    assert scene.client.status(first, wait=True).error == "DELEGATION_TIMEOUT"


@pytest.mark.parametrize("switches", [{}, {"lookups_fail": True}], ids=["filled", "silent"])
def test_both_are_delivered_when_both_arrive_and_no_transaction_is_named(scene, switches):
    scene = scene(names_transactions=False, **switches)
    plan_ids, orders = zip(scene.order(), scene.order(HOLDER), strict=True)
    for order in orders:
        scene.server.deliver(order)
    assert list(map(scene.outcome, plan_ids)) == ["delivered"] * 2


def test_a_delegation_that_is_named_for_two_orders_counts_once(scene):
    scene = scene()
    (first, served), (second, unserved) = scene.order(), scene.order(HOLDER)
    scene.server.deliver(served)
    assert scene.outcome(first) == "delivered"
    unserved.txid, unserved.state = served.txid, "delivered"
    assert scene.outcome_at_the_deadline(second) == "undelivered"


def test_a_strangers_delegation_is_not_the_rental(stage, scene):
    scene = scene()
    plan_id, _ = scene.order()
    with closing(Staker(stage.url)) as stranger:
        stranger.delegate(str(WALLET), "energy", WHOLE)
    assert scene.outcome_at_the_deadline(plan_id) == "undelivered" and stage.chain.energy(WALLET) >= WHOLE


def test_a_small_delegation_does_not_close_a_rental_whose_named_one_is_still_in_flight(stage, scene):
    scene = scene()
    plan_id, order = scene.order()
    with closing(Staker(stage.url)) as stranger:
        stranger.delegate(str(WALLET), "energy", 5_000)
    stage.chain.wait_blocks(6)
    order.txid, order.state = ABSENT, "delivered"

    def stored():
        return run(scene.service.runtime.store.runs.get(plan_id)).rentals[0]

    stage.chain.wait_until(lambda: stored().reply.delegation_txids, "the provider's word")
    assert stored().state == "placed"
    scene.server.deliver(order)
    assert (scene.outcome(plan_id), stored().delivered) == ("delivered", WHOLE)


def test_the_receivers_own_staking_is_not_the_rental(stage, scene):
    scene = scene(lookups_fail=True)
    plan_id, _ = scene.order()
    freeze = wire.FreezeBalanceV2Contract(owner_address=WALLET, frozen_balance=5_000 * 10**6, resource=wire.ENERGY)
    stage.chain.send(account_key(0), freeze)
    assert scene.outcome_at_the_deadline(plan_id) == "undelivered" and stage.chain.energy(WALLET) > WHOLE // 10


def test_an_older_rental_that_ends_meanwhile_does_not_hide_the_new_one(stage, scene):
    scene = scene(names_transactions=False)
    older, order = scene.order()
    scene.server.deliver(order)
    assert scene.outcome(older) == "delivered"
    newer, order = scene.order()
    scene.server.take_back()
    scene.server.deliver(order)
    assert scene.outcome(newer) == "delivered" and stage.chain.energy(WALLET) < WHOLE * 1.01


def test_a_delegation_that_no_block_lists_is_known_by_the_receivers_limit(stage):
    """As when a contract makes it."""
    with Proxy(stage.url) as proxy:
        unlisted = rewrite(lambda block: block and block | {"transactions": []})
        proxy.on("/wallet/getblock", unlisted, when=lambda request: request.json.get("detail"))
        stage.configure(url=proxy.url)
        with stage.client() as client:
            report = client.execute(intent(step("buy_resource", resource_type="energy", amount=WHOLE)))
    assert report.status == "all_steps_completed" and stage.chain.energy(WALLET) == WHOLE
