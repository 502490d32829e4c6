"""How many requests a simulation makes, and what is kept on disk to make them fewer."""

import hashlib
import json
from pathlib import Path

import pytest

from tests.support.proxy import rewrite
from tests.support.stage import HOLDER, intent, send_trx, send_usdt, stranger
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT, account_key

TREASURY = json.loads((Path(__file__).parents[2] / "examples/treasury.json").read_text())
TRANSFER = intent(send_usdt(stranger(0), "1 USDT"))
SIX_HOURS_MS = 6 * 3_600_000


def energies(plan):
    assert plan.status == "ready_to_execute", plan.message
    return [step.energy_required for step in plan.simulation.steps]


def test_the_treasury_example_run_before_takes_at_most_ten_requests(simulate, proxy):
    cold = simulate(TREASURY)
    assert len(proxy.requests) > 10
    assert energies(simulate(TREASURY)) == energies(cold)
    assert len(proxy.requests) <= 10
    assert not proxy.seen("getcontractinfo") and not proxy.seen("getchainparameters")


def test_a_hundred_transfers_are_read_in_batches_of_at_most_a_hundred(simulate, proxy):
    plan = simulate(intent(*(send_usdt(stranger(n), "1 USDT") for n in range(100))))
    assert len(energies(plan)) == 100
    assert len(proxy.requests) <= 14
    assert max(len(request.json) for request in proxy.seen("/jsonrpc")) == 100


def test_only_recipients_without_trx_are_asked_for_one_by_one(stage, simulate, proxy):
    funded = [stranger(n) for n in range(6)]
    for address in funded:
        stage.chain.pay(account_key(MARKET_MAKER), address, 1)
    plan = simulate(intent(*(send_trx(to, "1 TRX") for to in [*funded, stranger("new")])))
    assert {request.json["address"] for request in proxy.seen("getaccount")} & {to.hex() for to in funded} == set()
    assert [step.burn_sun > 10**6 for step in plan.simulation.steps] == [False] * 6 + [True]


def test_values_in_storage_are_never_kept(stage, simulate):
    (to_newcomer,) = energies(simulate(TRANSFER))
    stage.chain.call(account_key(MARKET_MAKER), USDT, "transfer(address,uint256)", stranger(0), 1)
    assert energies(simulate(TRANSFER)) == [to_newcomer - 66_000]


def test_code_is_kept_under_its_hash(stage, simulate):
    code = stage.chain.post("/wallet/getcontractinfo", value=USDT)["runtimecode"]
    simulate(TRANSFER)
    kept = {file.name: file.read_text() for file in (stage.home / "cache/code").iterdir()}
    assert kept[hashlib.sha256(code.encode()).hexdigest()] == code


def test_a_factor_is_kept_until_the_next_maintenance(simulate, proxy):
    def later(block):
        if raw := block["block_header"]["raw_data"]:
            raw["timestamp"] = raw.get("timestamp", 0) + SIX_HOURS_MS
        return block

    (with_factor,) = energies(simulate(TRANSFER))
    proxy.on("getcontractinfo", rewrite(lambda reply: reply | {"contract_state": {}}))
    assert energies(simulate(TRANSFER)) == [with_factor]

    proxy.on("getblock", rewrite(later))
    proxy.on("getnextmaintenancetime", rewrite(lambda reply: {"num": reply["num"] + SIX_HOURS_MS}))
    assert energies(simulate(TRANSFER)) == [pytest.approx(with_factor / 4.4, rel=0.01)]


def test_what_is_read_in_the_block_of_a_maintenance_is_not_kept(stage, simulate, proxy):
    proxy.on("getnextmaintenancetime", rewrite(lambda _: {"num": stage.chain.head().time_ms + SIX_HOURS_MS + 60_000}))
    simulate(TRANSFER)
    simulate(TRANSFER)
    assert proxy.seen("getcontractinfo")


def test_another_chain_at_the_same_url_is_read_afresh(stage, simulate):
    before = simulate(TRANSFER).simulation.burn_only_cost_sun
    stage.sandbox.reset()
    stage.sandbox.set_parameter("getEnergyFee", 200)
    assert simulate(TRANSFER).simulation.burn_only_cost_sun == 2 * before


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: b"\xff\x00" + content,
        lambda content: content.replace(b"34000", b"14000").replace(b"6080", b"6060"),
    ],
    ids=["cut short", "not text", "a changed figure"],
)
@pytest.mark.parametrize("files", ["node-*", "code/*"])
def test_a_damaged_cache_costs_requests_and_is_mended(stage, simulate, proxy, files, damage):
    expected = energies(simulate(TRANSFER))
    for file in (stage.home / "cache").glob(files):
        file.write_bytes(damage(file.read_bytes()))
    assert energies(simulate(TRANSFER)) == expected
    assert proxy.seen("getcontractinfo")
    assert energies(simulate(TRANSFER)) == expected
    assert not proxy.seen("getcontractinfo")


def test_a_cache_that_cannot_be_written_is_done_without(stage, simulate):
    (stage.home / "cache").write_text("a file, where the folder should be")
    assert energies(simulate(intent(send_usdt(HOLDER, "1 USDT"))))[0] > 0
