"""Monitors at work: what they tell, what they spend, and what they ask of the node."""

from collections import Counter
from contextlib import closing

import pytest

from tests.automation.helpers import TRX, USDT_UNIT, monitor, order, working
from tests.support.proxy import Proxy, answer, rewrite
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, step, stranger
from tronplan.config.sandbox_accounts import STAKER, USDT, account_address, account_key
from tronplan.store import tables
from tronplan.store.database import Database
from tronplan.tron.transaction import delegate


@pytest.fixture
def node(office):
    with Proxy(office.stage.sandbox) as node:
        office.configure(url=node.url)
        yield node


def garbled(reply):
    if isinstance(reply, list):
        return list(map(garbled, reply))
    return reply | {"result": "?", "balance": "?", "freeNetLimit": "?"}


def await_reading(office, rule):
    office.until(lambda: office.client.get_rule(rule.id).condition_holds is not None, "a reading")


def test_an_alert_comes_once_when_a_balance_falls_and_once_when_it_is_back(office):
    office.stage.set_environment(TRON_PRIVATE_KEY=None)
    rule = office.client.create_monitor(monitor("balance_threshold", address=WALLET, below="1000 USDT"))
    with working():
        await_reading(office, rule)
        assert office.events(rule) == ["created"]  # Exactly 1000 is not below 1000.
        office.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, 1)
        alert = office.await_notice(rule.id, "monitor.alert")
        office.await_checks()
        assert office.client.list_monitors("active").rules[0].condition_holds
        office.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 1 + USDT_UNIT)
        cleared = office.await_notice(rule.id, "monitor.cleared")
    assert alert["body"].startswith(f"The balance of {WALLET} is 999.999999 USDT, below 1000 USDT.")
    assert "1001 USDT, no longer below 1000 USDT" in cleared["body"]
    assert office.notices(rule.id) == [alert, cleared]


def test_a_price_alert_watches_both_sides_and_keeps_to_its_cooldown(office):
    band = office.client.create_monitor(monitor("price_alert", below_sun=25, above_sun=50))
    cooling = office.client.create_monitor(
        monitor("price_alert", condition="below", threshold_trx=0.000025, cooldown_minutes=60)
    )
    with working():
        for count, price_sun in enumerate((20, 60, 20), 1):
            office.set_prices(price_sun)
            office.await_event(band, "alert", count)
    alerts = [event.message.rpartition(" is ")[2] for event in office.history(band, "alert")]
    assert alerts == ["20 sun, below 25 sun.", "60 sun, above 50 sun.", "20 sun, below 25 sun."]
    assert office.events(cooling) == ["created", "alert", "cleared"]


@pytest.mark.parametrize(
    "fault",
    [answer({"Error": "out of memory"}), rewrite(garbled)],
    ids=["error", "nonsense"],
)
def test_failed_reads_are_an_alert_of_their_own_and_never_a_low_balance(office, node, fault, monkeypatch):
    monkeypatch.setattr("tronplan.node.transport.RETRY_DELAYS_SECONDS", ())
    rules = [office.client.create_monitor(monitor("balance_threshold", below=n)) for n in ("5 TRX", "100 bandwidth")]
    trigger = {"type": "balance_below", "address": str(NON_HOLDER), "threshold": "1 TRX"}
    rules.append(office.client.create_standing_order(order(trigger, send_trx(NON_HOLDER, "1 TRX"))))
    for ending in ("jsonrpc", "getaccount", "getaccountresource"):
        node.on(ending, fault)
    with working():
        for rule in rules:
            assert "3 readings in a row failed" in office.await_notice(rule.id, f"{rule.kind}.unreadable")["body"]
            assert office.client.get_rule(rule.id).condition_holds is None
        office.await_checks()
        node.off()
        for rule in rules:
            office.await_notice(rule.id, f"{rule.kind}.readable")
    assert [office.events(rule) for rule in rules] == [["created", "unreadable", "readable"]] * 3
    assert office.chain.transactions_from(WALLET) == []


def test_a_price_that_nobody_quotes_is_not_a_low_price(office, node):
    rule = office.client.create_monitor(monitor("price_alert", below_sun=25))
    node.on("", answer("<html>", 502), when=lambda request: "providers" in request.path)
    with working():
        assert "No provider has a price" in office.await_event(rule, "unreadable").message
    assert office.events(rule) == ["created", "unreadable"]


def test_low_energy_is_topped_up_within_the_budget(office):
    config = {"address": HOLDER, "energy_threshold": 50_000, "action": "ensure_resources", "energy_target": 70_000}
    rule = office.client.create_monitor(monitor("balance_threshold", {"max_total_spend_trx": 3}, **config))
    with working():
        office.await_event(rule, "cleared")
        assert 70_000 <= office.chain.energy(HOLDER) < 71_000
        office.stage.sandbox.take_back(HOLDER)
        rule = office.await_status(rule, "exhausted")
    assert (office.chain.energy(HOLDER), rule.total_spent_sun) == (0, 70_000 * 30)
    assert "has 0.9 TRX left" in rule.message


def test_a_rental_is_renewed_once_and_only_under_its_price_cap(office):
    rental = step("buy_resource", resource_type="energy", amount=70_000, duration_sec=3600, target_address=HOLDER)
    config = {"address": HOLDER, "auto_renew": True, "max_price_sun": 75}
    config |= {"renew_before_minutes": 61, "renewal_duration_hours": 3}  # So that it is due as soon as it is rented.
    rule = office.client.create_monitor(monitor("delegation_expiry", {"max_total_spend_trx": 50}, **config))
    with working():
        await_reading(office, rule)
        assert office.client.execute(intent(rental)).status == "all_steps_completed"
        assert "above its cap of 75 sun" in office.await_notice(rule.id, "monitor.skipped")["body"]
        office.await_checks()
        assert 70_000 <= office.chain.energy(HOLDER) < 71_000
        office.set_prices(25)
        office.await_event(rule, "completed")
        office.await_event(rule, "cleared")
        office.await_checks()
    assert 140_000 <= office.chain.energy(HOLDER) < 142_000
    assert sorted(office.events(rule)) == ["alert", "cleared", "completed", "created", "fired", "skipped"]
    assert 70_000 * 75 <= office.client.get_rule(rule.id).total_spent_sun < 70_100 * 75


def test_a_rental_that_falls_due_just_after_a_renewal_is_renewed_too(office):
    def rent(amount):
        rental = step("buy_resource", resource_type="energy", amount=amount, duration_sec=3600, target_address=HOLDER)
        assert office.client.execute(intent(rental)).status == "all_steps_completed"

    office.configure(top="check_seconds = 5")  # No reading falls between the two.
    config = {"address": HOLDER, "auto_renew": True, "renew_before_minutes": 60, "renewal_duration_hours": 3}
    with working():
        rent(70_000)
        rule = office.client.create_monitor(monitor("delegation_expiry", {"max_total_spend_trx": 90}, **config))
        office.await_event(rule, "completed")
        rent(200_000)
        office.await_event(rule, "completed", 2)
    assert 540_000 <= office.chain.energy(HOLDER) < 544_000


def test_the_end_of_a_strangers_locked_delegation_is_seen_on_the_chain(office):
    lending = delegate(account_address(STAKER), HOLDER, "energy", 1_000 * TRX)
    lending.lock, lending.lock_period = True, 100  # Five minutes.
    office.chain.send(account_key(STAKER), lending)
    late, soon = (
        office.client.create_monitor(monitor("delegation_expiry", address=HOLDER, warn_minutes=minutes))
        for minutes in (1, 10)
    )
    with working():
        alert = office.await_event(soon, "alert")
        await_reading(office, late)
    assert alert.message == f"{office.chain.energy(HOLDER):,} energy rented to {HOLDER} ends within 10 min."
    assert office.events(late) == ["created"]


def copy_rules(office, watched, *others):
    """For each of the others, as if they had been created one by one, which takes a hundred times as long."""

    def moved(value, address):
        return value.replace(str(watched), str(address)) if isinstance(value, str) else value

    with closing(Database(f"sqlite:///{office.stage.home}/tronplan.sqlite")) as database, database.write() as writing:
        rows = writing.execute(tables.rules.select()).mappings().all()
        copies = [
            {name: moved(value, address) for name, value in row.items()} | {"id": f"{row['id']}{number:02x}"}
            for number, address in enumerate(others)
            for row in rows
        ]
        writing.execute(tables.rules.insert(), copies)


def test_a_thousand_monitors_ask_the_node_about_each_of_their_hundred_addresses_once(office, node):
    office.configure(top="check_seconds = 3600", url=node.url)
    addresses = [stranger(number) for number in range(100)]
    for number in range(10):
        level = f"{number + 1} {('TRX', 'USDT', 'energy')[number % 3]}"
        office.client.create_monitor(monitor("balance_threshold", address=addresses[0], above=level))
    copy_rules(office, *addresses)
    node.requests.clear()
    with working():

        def all_are_read():
            oldest, newest = (office.client.list_monitors(limit=1, offset=at).rules[0] for at in (999, 0))
            return oldest.condition_holds is False and newest.condition_holds is False

        office.until(all_are_read, "one check of them all")
    assert [rule.condition_holds for rule in office.client.list_monitors(limit=1000).rules] == [False] * 1000
    asked = Counter(request.path for request in node.requests if "providers" not in request.path)
    assert asked["/wallet/getaccountresource"] == len(addresses)
    assert asked.total() <= len(addresses) + 30, asked
    assert sum(len(request.json) for request in node.seen("jsonrpc")) <= 2 * len(addresses) + 10  # Batched reads.
