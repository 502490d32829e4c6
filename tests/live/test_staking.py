"""Each action on stake, and 1 to 5 signatures. TRONPLAN_TEST_UPDATE=1 writes the cases to tests/recordings/."""

import json
import os

import pytest

import tronplan
from tests.live.aged import aged_wallets, producers, sow
from tests.live.judge import execute_and_compare
from tests.support.recorded_state import RECORDINGS
from tests.support.sandbox import permission_update
from tests.support.stage import intent, send_trx, send_usdt, step
from tests.support.stake_cases import (
    SIGNER_KEYS,
    SIGNERS,
    assert_as_predicted,
    assert_ledger_agrees,
    forecasts_of,
    treasury_tables,
)
from tronplan.node import decode
from tronplan.tron import transaction
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.transaction import Transaction

pytestmark = pytest.mark.live

# A private network knows the types of Stake 2.0 in an active permission only if a proposal has switched it on.
PAYING = (wire.TransferContract, wire.TriggerSmartContract)


def stake(amount, resource="energy", action="stake", **params):
    return step(action, amount=amount, resource_type=resource, **params)


def state_of(chain, sender, receivers, candidates):
    """The node's own replies, all at one head."""
    while True:
        head, parties = chain.post("/wallet/getblock"), [sender, *receivers]
        state = {
            "head": head,
            "accounts": {a.hex(): chain.post("/wallet/getaccount", address=a) for a in (*parties, *candidates)},
            "resources": {a.hex(): chain.post("/wallet/getaccountresource", address=a) for a in parties},
            "storage": {},
            "rewards": {sender.hex(): chain.post("/wallet/getReward", address=sender)},
            "delegations": {
                sender.hex() + to.hex(): chain.post("/wallet/getdelegatedresourcev2", fromAddress=sender, toAddress=to)
                for to in receivers
            },
        }
        if chain.post("/wallet/getblock") == head:
            return state


@pytest.fixture
def candidates(chain):
    return [Address(each) for each in producers(chain)[:3]]


@pytest.fixture
def run_case(network, chain, candidates):
    def run(name, sender, *steps, receivers=(), signatures=1, tables=None):
        document = intent(*steps, resource_strategy="no_resources", **{"from": "treasury" if tables else str(sender)})
        config, parties = network.config() | (tables or {}), (sender, receivers, candidates)
        state = state_of(chain, *parties)
        with tronplan.Client(config) as client:
            plan, run = execute_and_compare(client, chain, document)
        hashes = [each.tx_hash for each in run.execution.steps]
        case = {"intent": document, "sender": str(sender), "signatures": signatures, "state": state}
        case = recorded(chain, name, case | {"after": state_of(chain, *parties)}, hashes)
        assert_as_predicted(forecasts_of(config, plan.plan_id), case)
        assert_ledger_agrees(case)
        return plan

    return run


def recorded(chain, name, case, hashes):
    receipts = [chain.post("/wallet/gettransactioninfobyid", value=each) for each in hashes]
    shown = [chain.post("/wallet/gettransactionbyid", value=each) for each in hashes]
    parents = [chain.post("/wallet/getblock", id_or_num=str(each["blockNumber"] - 1)) for each in receipts]
    case = case | {
        "transactions": [_signed(each).encode().hex() for each in shown],
        "receipts": receipts,
        "parent_times": [decode.block(each).time_ms for each in parents],
    }
    if os.environ.get("TRONPLAN_TEST_UPDATE"):
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in case.items())
        (RECORDINGS / "accounts" / f"{name}.json").write_text(f"{{{lines}}}\n")
    return case


def _signed(shown):
    return Transaction(bytes.fromhex(shown["raw_data_hex"]), tuple(map(bytes.fromhex, shown["signature"])))


def test_staking_voting_and_unstaking(run_case, wallet, candidates):
    first, second, third = map(str, candidates)
    votes = step("vote", votes={first: "60%", second: 700, third: 1})
    run_case("stake-and-vote", wallet.address, stake("2500.5 TRX"), stake("300 TRX", "bandwidth"), votes)
    unstakes = stake("1234.567891 TRX", action="unstake"), stake("all", "bandwidth", "unstake")
    plan = run_case("unstake-trims-votes", wallet.address, *unstakes)
    assert sum("trims them" in warning for warning in plan.simulation.warnings) == 2
    run_case("cancel-and-stake-all", wallet.address, step("cancel_unstake"), stake("all", "bandwidth"))


def test_delegating_and_taking_back(run_case, network, chain, wallet):
    other = network.wallet()
    to = {"to": other.address}
    steps = (
        stake("4000 TRX"),
        stake("3000 TRX", "bandwidth"),
        stake(None, action="delegate", units=20_000, **to),
        stake("100 TRX", action="delegate", lock_hours=1, **to),
        stake("50 TRX", action="delegate", lock_hours=2, **to),
        stake("all", "bandwidth", "delegate", **to),
    )
    run_case("delegate", wallet.address, *steps, receivers=[other.address])
    assert chain.energy(other.address) >= 20_000
    chain.call(other.key, network.usdt, "transfer(address,uint256)", wallet.address, 1)  # So it comes back used.
    back = stake(None, action="undelegate", units=5_000, **to), stake("all", action="undelegate", **to)
    steps = *back, stake("1000 TRX", "bandwidth", "undelegate", **to)
    run_case("undelegate", wallet.address, *steps, receivers=[other.address])


def test_what_a_plan_stakes_pays_for_its_later_steps(client, chain, wallet, network):
    bank = network.bank.address
    steps = stake("9000 TRX"), send_usdt(bank, "1 USDT"), stake("all", action="unstake"), send_usdt(bank, "2 USDT")
    plan, _ = execute_and_compare(client, chain, intent(*steps))
    _, covered, _, burning = plan.simulation.steps
    assert covered.burn_sun < burning.energy_required * chain.parameters["getEnergyFee"] <= burning.burn_sun


@pytest.mark.parametrize("way", ["withdraw_unstaked", "unstake", "cancel_unstake"])
def test_rewards_and_what_has_finished_unstaking(run_case, network, chain, candidates, monkeypatch, way):
    wallets = aged_wallets(network.bank.key)
    accounts = {w: decode.account(chain.post("/wallet/getaccount", address=w.address), 0) for w in wallets}
    now_ms = chain.head().time_ms
    wallet = next((w for w, account in accounts.items() if account and account.withdrawable_sun(now_ms)), None)
    if wallet is None:
        for each in (w for w, account in accounts.items() if not (account and account.unstaking)):
            sow(chain, network.bank.key, each)
        pytest.skip("Wallets have voted and unstaked on this chain. Run this again when their wait is over.")
    monkeypatch.setenv("TRON_PRIVATE_KEY", wallet.key.hex())
    compound = step("claim_rewards"), stake("use_previous_output"), step("vote", votes={str(candidates[1]): "100%"})
    steps = {
        "withdraw_unstaked": (*compound, step(way), stake({"from_step": 4, "percent": 50}, "bandwidth")),
        "unstake": (stake("1 TRX", action=way), step("claim_rewards")),
        "cancel_unstake": (step(way), step("claim_rewards")),
    }
    run_case(f"paid-out-by-{way.replace('_', '-')}", wallet.address, *steps[way])


@pytest.mark.parametrize("count", range(1, 6))
def test_signatures(run_case, network, chain, wallet, candidates, monkeypatch, count):
    other = network.wallet().address
    chain.require_signatures(wallet.key, count, SIGNERS, types=PAYING)
    monkeypatch.delenv("TRON_PRIVATE_KEY")
    for name, key in SIGNER_KEYS.items():
        monkeypatch.setenv(name, key)
    steps = (
        send_trx(other, "1 TRX"),
        stake("500 TRX"),
        step("vote", votes={str(candidates[0]): "100%"}),
        stake("100 TRX", action="delegate", to=other),
        stake("all", action="undelegate", to=other),
        stake("200 TRX", action="unstake"),
        step("cancel_unstake"),
    )
    tables = treasury_tables(wallet.address)
    run_case(f"signatures-{count}", wallet.address, *steps, receivers=[other], signatures=count, tables=tables)
    with tronplan.Client(network.config() | treasury_tables(wallet.address, permission_id=2)) as client:
        payments = send_trx(other, "2 TRX"), send_usdt(other, "1 USDT")
        execute_and_compare(client, chain, intent(*payments, **{"from": "treasury"}))


def test_a_new_account_and_new_permissions_are_billed_and_stored_as_the_ledger_says(chain, wallet, newcomer):
    created = newcomer()
    state = state_of(chain, wallet.address, (), ())
    update = permission_update(wallet.address, 2, SIGNERS, types=PAYING)
    operations = transaction.create_account(wallet.address, created), update
    hashes = [chain.send(wallet.key, operation).txid for operation in operations]
    case = {"sender": str(wallet.address), "state": state, "after": state_of(chain, wallet.address, [created], ())}
    assert_ledger_agrees(recorded(chain, "new-account-and-permissions", case, hashes))
