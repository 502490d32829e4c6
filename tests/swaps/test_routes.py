"""Every route, judged by the chain: it delivers, leaves nothing behind, and reverts below its minimum."""

from decimal import Decimal
from functools import partial

import pytest

from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_usdt, swap
from tests.swaps.helpers import (
    MAKER_KEY,
    ROUTERS,
    TOKENS,
    V2,
    V3,
    allow,
    approve,
    buy,
    holdings,
    number,
    pause_universal_router,
)
from tronplan.config import sandbox_accounts as sandbox
from tronplan.config.sandbox_accounts import PERMIT2, UNIVERSAL_ROUTER, USDD, USDT, account_address

WAYS = {
    "V2, universal": (V2, UNIVERSAL_ROUTER),
    "V3, universal": (V3, UNIVERSAL_ROUTER),
    "V2, own": (V2, sandbox.CURRENT_V2_ROUTER),
    "V3, own": (V3, sandbox.V3_ROUTER),
}
# On V2 the last of each three takes a hop, and on V3 the first.
PAIRS = [("TRX", "USDD", 15_000, 4_500), ("USDT", "TRX", 90, 300), ("USDT", "USDD", 90, 90)]


def open_only(stage, router):
    allow(stage.chain, USDT, PERMIT2 if router == UNIVERSAL_ROUTER else router)
    if router != UNIVERSAL_ROUTER:
        pause_universal_router(stage.chain)


@pytest.mark.parametrize(("venue", "router"), WAYS.values(), ids=WAYS)
def test_a_route_delivers_leaves_nothing_behind_and_holds_its_limit(stage, client, venue, router):
    chain, options = stage.chain, {"venue": venue, "slippage": 0.1 if venue == V3 else 0.5}
    open_only(stage, router)
    if router == UNIVERSAL_ROUTER:  # With no permit, the same calls can be tried again below.
        approve = "approve(address,address,uint160,uint48)"
        chain.call(sandbox.account_key(0), PERMIT2, approve, USDT, router, 2**160 - 1, 2**40)
    steps = [swap(sold, bought, f"{n} {sold}", **options) for sold, bought, n, _ in PAIRS]
    steps += [buy(sold, bought, f"{n} {bought}", **options) for sold, bought, _, n in PAIRS]
    keepers = (*ROUTERS, PERMIT2, account_address(sandbox.UNIVERSAL_ROUTER_OWNER))
    kept, held, earlier = holdings(chain, *keepers), holdings(chain, WALLET), len(chain.transactions_from(WALLET))

    plan = client.simulate(intent(*steps, resource_strategy="no_resources"))
    run = client.execute(plan.plan_id)

    assert run.status == "all_steps_completed", run.message
    shown = plan.simulation.steps
    assert {each.venue for each in shown} == {venue} and {len(each.route) for each in shown} == {2, 3}
    assert [each.router for each in shown[1:]] == [str(router)] * 5
    assert [each.output_amount for each in run.execution.steps] == [e.estimated_output.split()[0] for e in shown]
    most_over = Decimal("0.00001") if (venue, router) == WAYS["V2, universal"] else 0
    for each, (_, _, _, asked) in zip(shown[3:], PAIRS, strict=True):
        assert 0 <= Decimal(each.estimated_output.split()[0]) - asked <= most_over
    assert all(number(each.estimated_input) < number(each.maximum_input) for each in shown[3:])
    held[WALLET, "TRX"] -= run.execution.total_cost_sun
    for change in plan.simulation.balance_changes:
        if change.address == str(WALLET):
            held[WALLET, change.symbol] += int(change.delta)
    assert holdings(chain, WALLET) == held and holdings(chain, *keepers) == kept

    calls = [sent.transaction.operation for sent in chain.transactions_from(WALLET)[earlier:]]
    assert [succeeds(chain, call) for call in calls] == [True] * 6
    trade(chain, venue, "TRX", USDD if venue == V2 else USDT, 10_000_000 * 10**6)
    assert [succeeds(chain, call) for call in calls if call.call_value] == [False] * 2
    trade(chain, venue, USDT, "TRX", 9_000_000 * 10**6)
    if venue == V3:
        chain.swap_on_v3(USDT, USDD, 100, 1_500_000 * 10**6)
    assert [succeeds(chain, call) for call in calls if not call.call_value] == [False] * 4


def succeeds(chain, call):
    fields = {name: getattr(call, name) for name in ("owner_address", "contract_address", "data", "call_value")}
    return chain.post("/wallet/triggerconstantcontract", **fields)["result"] == {"result": True}


def trade(chain, venue, sold, bought, amount):
    if venue == V2:
        chain.swap_on_v2(sold, bought, amount // 20)
    else:
        chain.swap_on_v3(sold, bought, 500, amount)


@pytest.mark.parametrize("router", [UNIVERSAL_ROUTER, sandbox.V3_ROUTER], ids=["universal", "own"])
@pytest.mark.parametrize("asked", [{"amount": "300 TRX"}, {"amount_out": "90 USDT"}], ids=["input", "output"])
def test_a_v3_pool_that_pays_nothing_makes_the_swap_revert(stage, router, asked):
    chain = stage.chain
    open_only(stage, router)
    block_pool = (MAKER_KEY, USDT, "addBlackList(address)", sandbox.V3_USDT_POOL)
    swapping = intent({"action": "swap", "params": {"from_token": "TRX", "to_token": "USDT", "venue": V3, **asked}})
    held = holdings(chain, WALLET)
    with stage.client(signer=WatchfulSigner(before_1=lambda: chain.call(*block_pool))) as client:
        run = client.execute(swapping)
        assert (run.status, run.error) == ("failed", "SLIPPAGE_EXCEEDED")
        sent = chain.transactions_from(WALLET)[-1]
        assert (sent.receipt.contract_address, sent.receipt.vm_result) == (router, "REVERT")
        held[WALLET, "TRX"] -= sent.receipt.fee_sun
        assert holdings(chain, WALLET) == held
        del swapping["steps"][0]["params"]["venue"]
        changed = {change.address for change in client.simulate(swapping).simulation.balance_changes}
        assert str(WALLET) in changed and str(sandbox.V3_USDT_POOL) not in changed


def test_usdt_that_stays_in_the_v3_router_is_not_reported_as_received(stage):
    chain = stage.chain
    open_only(stage, sandbox.V3_ROUTER)
    block_router = (MAKER_KEY, USDT, "addBlackList(address)", sandbox.V3_ROUTER)
    steps = [swap("TRX", "USDT", "300 TRX", venue=V3), send_usdt(HOLDER, "use_previous_output")]
    held = chain.token_balance(USDT, WALLET)
    with stage.client(signer=WatchfulSigner(before_1=lambda: chain.call(*block_router))) as client:
        run = client.execute(intent(*steps, resource_strategy="no_resources"))
    assert (run.error, run.execution.steps[0].output_amount) == ("TRANSFER_NOT_MADE", None)
    assert str(sandbox.V3_ROUTER) in run.message and chain.token_balance(USDT, WALLET) == held


@pytest.mark.parametrize(("sold", "bought"), [("TRX", "USDT"), ("USDT", "TRX")])
def test_an_exact_output_that_v3s_router_cannot_pay_for_is_told_as_slippage(stage, sold, bought):
    pause_universal_router(stage.chain)
    steps = [approve(sold, "needed")] * (sold != "TRX") + [buy(sold, bought, f"90 {bought}", venue=V3, slippage=0)]
    move = partial(stage.chain.swap_on_v3, TOKENS.get(sold, sold), TOKENS.get(bought, bought), 500, 100_000 * 10**6)
    with stage.client(signer=WatchfulSigner(**{f"before_{len(steps)}": move})) as client:
        run = client.execute(intent(*steps, resource_strategy="no_resources"))
    assert stage.chain.transactions_from(WALLET)[-1].receipt.vm_result == "REVERT"
    assert run.error == "SLIPPAGE_EXCEEDED" and "Input above maximum" in run.message
