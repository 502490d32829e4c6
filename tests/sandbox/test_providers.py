import pytest

from tronplan.config.sandbox_accounts import PROVIDER_NAMES, USDT, account_address, account_key, provider_address
from tronplan.tron import wire_pb2 as wire

ME = account_address(0)
CHEAP = "/providers/sandbox-cheap"


def place(chain, **changes):
    fields = {
        "client_order_id": "first",
        "resource": "energy",
        "amount": 65_000,
        "duration_seconds": 3_600,
        "receiver": str(ME),
        "max_total_sun": 10**12,
    }
    return chain.http.post(f"{CHEAP}/orders", json=fields | changes)


def order(chain, client_order_id="first"):
    return chain.http.get(f"{CHEAP}/orders/{client_order_id}").json()


def test_the_providers_differ_and_each_has_stock_for_ten_thousand_transfers(stepped):
    energy = [stepped.http.get(f"/providers/{name}/offers").json()["energy"] for name in PROVIDER_NAMES]

    assert [(e["price_sun"], e["minimum"], e["step"]) for e in energy] == [
        (30, 65_000, 1_000),
        (45, 32_000, 1_000),
        (36, 50_000, 1_000),
    ]
    assert place(stepped, amount=1_300_000_000).status_code == 200
    assert min(e["available"] for e in energy) >= 1_300_000_000


def test_an_order_is_delegated_in_the_next_block_and_taken_back_when_it_ends(stepped):
    placed, head = place(stepped, duration_seconds=30).json(), stepped.head()
    assert (placed["status"], placed["txid"], placed["total_sun"], stepped.energy(ME)) == (
        "pending",
        None,
        1_950_000,
        0,
    )

    stepped.mine()
    delivered = order(stepped)
    assert (delivered["status"], stepped.energy(ME)) == ("delivered", 65_000)
    assert stepped.receipt(delivered["txid"]).block_number == head.number + 1

    stepped.mine(9)
    assert stepped.energy(ME) == 65_000
    stepped.mine()
    assert (order(stepped), stepped.energy(ME)) == (delivered | {"status": "ended"}, 0)
    sent = [type(entry.transaction.operation) for entry in stepped.transactions_from(provider_address("sandbox-cheap"))]
    assert sent == [wire.DelegateResourceContract, wire.UnDelegateResourceContract]


def test_rented_energy_and_bandwidth_pay_for_a_transfer(stepped):
    place(stepped)
    place(stepped, client_order_id="second", resource="bandwidth", amount=1_000)

    receipt = stepped.call(account_key(0), USDT, "transfer(address,uint256)", account_address(1), 1)

    assert (receipt.fee_sun, receipt.energy_from_stake) == (0, receipt.energy_total)
    resources = stepped.post("/wallet/getaccountresource", address=ME)
    assert (resources["NetLimit"], "NetUsed" in resources, "freeNetUsed" in resources) == (1_000, True, False)


def test_a_repeated_id_is_the_first_order_but_equal_orders_are_both_delivered(stepped):
    first = place(stepped).json()
    assert place(stepped, amount=99_000).json() == first
    place(stepped, client_order_id="plan/2 b")

    stepped.mine()

    assert (stepped.energy(ME), order(stepped, "plan%2F2%20b")["status"]) == (130_000, "delivered")


def test_each_started_hour_is_charged(stepped):
    assert place(stepped, duration_seconds=3_601).json()["total_sun"] == 2 * 30 * 65_000


def test_the_amount_is_covered_when_a_trx_no_longer_gives_a_round_figure(stepped):
    stepped.sandbox.set_parameter("getTotalEnergyCurrentLimit", 170_123_456_789)
    place(stepped)
    stepped.mine()
    assert 65_000 <= stepped.energy(ME) < 65_010


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"amount": 64_000}, "the smallest order is 65000"),
        ({"amount": 65_001}, "multiples of 1000"),
        ({"amount": 10**10}, "is available"),
        ({"amount": "65000"}, "amount"),
        ({"max_total_sun": 1_949_999}, "costs 1950000 sun"),
        ({"receiver": str(account_address(3))}, "has no account"),
        ({"receiver": str(USDT)}, "is a contract"),
        ({"receiver": "T1"}, "not a TRON address"),
        ({"duration_seconds": 0}, "duration_seconds"),
    ],
)
def test_a_bad_order_is_refused_with_its_cause_and_not_kept(stepped, changes, cause):
    reply = place(stepped, **changes)

    assert (reply.status_code, cause in reply.json()["error"]) == (400, True)
    assert stepped.http.get(f"{CHEAP}/orders/first").status_code == 404


def test_terms_can_be_changed(stepped):
    stepped.sandbox.set_provider("sandbox-cheap", "energy", price_sun=99, available=10)

    assert stepped.http.get(f"{CHEAP}/offers").json()["energy"] == {
        "price_sun": 99,
        "minimum": 65_000,
        "step": 1_000,
        "available": 10,
    }
    assert place(stepped).status_code == 400


def test_a_provider_can_take_back_early(stepped):
    place(stepped)
    stepped.mine()

    stepped.sandbox.take_back(ME)

    stepped.mine()
    assert (order(stepped)["status"], stepped.energy(ME)) == ("ended", 0)


@pytest.mark.parametrize("keep", [False, True])
def test_a_delivery_that_a_fork_removes_is_made_once_more(stepped, keep):
    place(stepped)
    stepped.mine(2)

    stepped.sandbox.replace_blocks(2, keep_transactions=keep)

    assert (stepped.energy(ME), stepped.receipt(order(stepped)["txid"]).succeeded) == (65_000, True)
