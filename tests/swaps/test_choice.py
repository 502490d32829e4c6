"""Which way a swap takes, and who gets its allowance."""

import pytest

import tronplan
from tests import contracts
from tests.support.agent import in_process
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, step, swap
from tests.swaps.helpers import MAKER_KEY, V2, V3, allow, allowance, approve, buy, number
from tronplan.config import sandbox_accounts as sandbox
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import PERMIT2, ROUTER, UNIVERSAL_ROUTER, USDT, V3_ROUTER
from tronplan.intent.parse import parse_intent
from tronplan.model.names import Names
from tronplan.plans.duplicates import steps_hash

SALE = swap("USDT", "TRX", "500 USDT")


def simulated(client, *steps, **options):
    plan = client.simulate(intent(*steps, **options))
    assert (plan.status, plan.message) == ("ready_to_execute", None)
    return plan.simulation


def way(shown):
    return shown.venue, shown.router


def test_the_way_follows_the_price_and_who_pays_for_the_energy(stage, client):
    def taken(amount="1000 TRX", **params):
        return simulated(client, swap("TRX", "USDT", amount, **params), resource_strategy="no_resources").steps[0]

    best, on_v2 = taken(), taken(venue=V2)
    assert (way(best), way(on_v2)) == ((V3, str(UNIVERSAL_ROUTER)), (V2, str(UNIVERSAL_ROUTER)))
    assert (best.next_best.venue, best.next_best.estimated_output) == (V2, on_v2.estimated_output)
    assert best.next_best.extra_cost_trx == pytest.approx(on_v2.estimated_cost_trx - best.estimated_cost_trx, abs=0.01)

    stage.sandbox.set_energy_stake(sandbox.account_address(sandbox.UNIVERSAL_ROUTER_OWNER), 0)
    small = taken("100 TRX")
    assert way(small) == (V2, str(ROUTER)) and number(small.next_best.estimated_output) > number(small.estimated_output)
    assert taken("50000 TRX").venue == V3

    stage.chain.swap_on_v2(USDT, "TRX", 3_000_000 * 10**6)  # TRX is now dearer on V2.
    assert taken("50000 TRX").venue == V2


def test_a_later_swap_is_quoted_on_what_an_earlier_one_leaves(stage):
    stage.use_account(sandbox.MARKET_MAKER)
    with stage.client() as client:
        large = swap("TRX", "USDT", "30000000 TRX", venue=V3)
        assert simulated(client, large, swap("TRX", "USDT", "10000 TRX")).steps[1].venue == V2


def test_a_pool_that_would_run_dry_is_passed_over(stage, client):
    stage.chain.call(MAKER_KEY, USDT, "addBlackList(address)", sandbox.V3_USDT_POOL)
    stage.chain.call(MAKER_KEY, USDT, "addBlackList(address)", sandbox.V3_DEAR_USDT_POOL)
    assert simulated(client, swap("TRX", "USDD", "1000 TRX", venue=V3)).steps[0].pool_fees_percent == [1]
    failed = client.simulate(intent(swap("TRX", "USDD", "50000 TRX", venue=V3)))
    assert "IIA" in failed.message  # Only the way through USDT is left, whose second pool is not paid.


def test_a_permit_is_exact_short_lived_and_signed_only_in_the_run(stage):
    signer = WatchfulSigner()
    with stage.client(signer=signer) as client:
        plan = client.simulate(intent(approve("USDT", "needed"), buy("USDT", "TRX", "1000 TRX")))
        assert signer.count == 0
        run = client.execute(plan.plan_id)
    assert (run.status, signer.count) == ("all_steps_completed", 3)
    shown = plan.simulation.steps[1]
    granted = [(each.spender, each.through, each.amount_text) for each in plan.simulation.approvals]
    assert granted == [
        (str(PERMIT2), None, shown.maximum_input),
        (str(UNIVERSAL_ROUTER), str(PERMIT2), shown.maximum_input),
    ]
    sent = stage.chain.transactions_from(WALLET)[-1]
    assert (shown.energy_required, shown.bandwidth_required) == (
        sent.receipt.energy_total,
        sent.transaction.billed_bytes,
    )
    left = stage.chain.read(PERMIT2, "allowance(address,address,address)", WALLET, USDT, UNIVERSAL_ROUTER)
    assert int.from_bytes(left[:32]) == allowance(stage.chain, USDT, PERMIT2) < 2 * 10**6
    assert 0 < int.from_bytes(left[32:64]) - sent.receipt.block_time_ms // 1000 <= 310


def test_a_wallet_without_its_own_key_needs_no_permit(stage):
    stage.configure(f'[wallets.watched]\naddress = "{HOLDER}"')
    with stage.client() as client:
        approval, sale = simulated(
            client, approve("USDT", "1 USDT"), swap("USDT", "TRX", "1 USDT"), **{"from": "watched"}
        ).steps
    assert approval.to == sale.router != str(UNIVERSAL_ROUTER) and sale.approvals is None


@pytest.mark.parametrize(
    ("approval", "spender", "taken"),
    [
        (approve("USDT", "500 USDT"), PERMIT2, (V3, UNIVERSAL_ROUTER)),
        (approve("USDT", "501 USDT"), ROUTER, (V2, ROUTER)),
        (approve("USDT", "unlimited"), ROUTER, (V2, ROUTER)),
        (approve("USDT", "500 USDT", ROUTER), ROUTER, (V2, ROUTER)),
        (approve("USDT", "500 USDT", V3_ROUTER), V3_ROUTER, (V3, V3_ROUTER)),
    ],
)
def test_a_swap_takes_a_router_that_has_the_allowance_and_names_a_better_one(client, approval, spender, taken):
    result = simulated(client, approval, SALE)
    assert (result.steps[0].to, way(result.steps[1])) == (str(spender), (taken[0], str(taken[1])))
    assert any(str(UNIVERSAL_ROUTER) in warning for warning in result.warnings) == (spender != PERMIT2)


def test_one_approval_serves_several_swaps(client):
    result = simulated(client, approve("USDT", "600 USDT"), SALE, swap("USDT", "USDD", "100 USDT"))
    assert [each.router or each.to for each in result.steps] == [str(PERMIT2), *[str(UNIVERSAL_ROUTER)] * 2]


def test_an_allowance_that_stands_is_reset_or_avoided_and_zero_tells_what_it_leaves(stage, client):
    token = contracts.deploy(stage.chain, "ZeroFirstToken")
    contracts.open_pool(stage.chain, token)
    stage.chain.call(contracts.MAKER_KEY, token, "transfer(address,uint256)", WALLET, 10**9)
    allow(stage.chain, token, PERMIT2, 7)
    steps = approve(token, 10**8), swap(token, "TRX", 10**8)
    assert simulated(client, *steps).steps[0].to == str(ROUTER)
    assert [each.to for each in simulated(client, approve(token, 0), *steps).steps[:2]] == [str(PERMIT2)] * 2
    allow(stage.chain, USDT, PERMIT2, 7)
    allow(stage.chain, USDT, ROUTER)
    revoked = simulated(client, approve("USDT", 0))
    assert revoked.steps[0].to == str(ROUTER) and any(str(PERMIT2) in warning for warning in revoked.warnings)


def test_the_tool_adds_what_an_exact_output_needs_and_a_retry_finds_its_run(stage):
    asked = {"from_token": "USDT", "to_token": "TRX", "amount_out": "1000 TRX", "auto_execute": True}
    with in_process() as agent:
        first = agent.call("execute_swap", **asked, idempotency_key="one")
        stage.chain.swap("TRX", USDT, 10**12)
        assert agent.call("execute_swap", **asked, idempotency_key="one")["plan_id"] == first["plan_id"]
        second = agent.call("execute_swap", **asked, idempotency_key="two")
        quote = agent.call("get_swap_quote", from_token="TRX", to_token="USDT", amount_out="5 USDT", venue=V3)
    assert [len(run["execution"]["steps"]) for run in (first, second)] == [2, 2]
    assert second["status"] == "all_steps_completed" and len(stage.chain.transactions_from(WALLET)) == 4
    assert (quote["venue"], quote["output_amount"]) == (V3, "5 USDT") and number(quote["maximum_input"]) < 17


def test_a_run_keeps_the_maximum_that_was_shown(stage, client):
    plan = client.simulate(intent(buy("TRX", "USDT", "100 USDT", venue=V2)))
    stage.chain.swap("TRX", USDT, 10**12)
    run = client.execute(plan.plan_id)
    assert run.error == "SLIPPAGE_EXCEEDED" and plan.simulation.steps[0].maximum_input in run.message
    assert stage.chain.transactions_from(WALLET) == []


def test_the_policy_counts_each_allowance_once_wherever_it_is_kept(stage):
    def inside_permit2(spender, amount):
        signature, parameters = "approve(address,address,uint160,uint48)", [str(USDT), str(spender), str(amount), 2**40]
        return step("call_contract", contract_address=PERMIT2, function_selector=signature, parameters=parameters)

    stage.configure(
        f'[policy]\nmax_per_plan = ["500 USDT", "100 TRX"]\nallowed_recipients = ["{HOLDER}"]\n'
        f'allowed_contracts = ["{PERMIT2}"]'
    )
    with stage.client() as client:

        def verdict(*steps):
            plan = client.simulate(intent(*steps))
            return plan.message or plan.status

        assert verdict(approve("USDT", "500 USDT"), SALE) == "ready_to_execute"
        assert "501 USDT at stake" in verdict(inside_permit2(HOLDER, 501 * 10**6))
        assert "in no list" in verdict(inside_permit2(sandbox.account_address(2), 1))
        assert "unlimited" in verdict(inside_permit2(HOLDER, 2**160 - 1))
        allow(stage.chain, USDT, PERMIT2)
        assert verdict(buy("USDT", "TRX", "1660 TRX", slippage=0)) == "ready_to_execute"
        assert "at stake" in verdict(buy("USDT", "TRX", "1660 TRX", slippage=1))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([swap("TRX", "USDT", "1 TRX", amount_out="1 USDT")], "only one of amount and amount_out"),
        ([buy("TRX", "USDT", "1 TRX")], "this step's token is USDT"),
        ([buy("TRX", "USDT", "all")], "fixed amount"),
        ([buy("TRX", "USDT", "0.0000001 USDT")], "amount_out"),
        ([swap("TRX", "USDT", "1 TRX", venue="v3")], "sunswap_v3"),
        ([approve("USDT", "needed")], "later swaps"),
    ],
)
def test_a_mistake_is_named(client, steps, words):
    with pytest.raises(tronplan.Error, match=words):
        client.simulate(intent(*steps))


def test_contracts_that_the_chain_lacks_are_passed_over(stage):
    path, absent = stage.home / "config.toml", sandbox.account_address(3)
    text = path.read_text()
    for address in (
        sandbox.CURRENT_V2_ROUTER,
        V3_ROUTER,
        sandbox.V3_QUOTER,
        sandbox.V3_FACTORY,
        UNIVERSAL_ROUTER,
        PERMIT2,
    ):
        text = text.replace(str(address), str(absent))
    path.write_text(text)
    with stage.client() as client:
        assert way(simulated(client, approve("USDT", "500 USDT"), SALE).steps[1]) == (V2, str(ROUTER))
        assert client.simulate(intent(swap("TRX", "USDT", "1 TRX", venue=V3))).error == "NO_ROUTE"


def test_mainnets_new_router_changes_no_hash_but_one_that_is_set_does():
    revoking = step("call_contract", contract_address="router", data="0x")
    document = intent(approve("USDT", 5), swap("USDT", "TRX", 5), revoking)

    def digest(**table):
        network = load_config({"network": "mainnet", "networks": {"mainnet": table}}).network
        steps = parse_intent(
            document, Names(network.tokens, network.router, routers=network), lambda _: WALLET
        ).intent.steps
        assert steps[0].spender == steps[2].contract == network.router
        return steps_hash(WALLET, steps)

    assert digest() == digest(router=str(ROUTER)) != digest(router=str(sandbox.CURRENT_V2_ROUTER))
