"""Neither a swap's route nor Permit2 is a way past the policy."""

from tests.contracts import MAKER_KEY
from tests.policy.test_policy import approve, call
from tests.support.bytecode import init_code, op
from tests.support.stage import HOLDER, WALLET, intent, swap
from tests.swaps.helpers import V2, allow, buy
from tronplan.config.sandbox_accounts import CURRENT_V2_ROUTER, USDT
from tronplan.tron import trc20

UNIT = 10**6


def test_an_event_like_permit2s_frees_no_allowance_and_revokes_none(stage):
    def pretender(amount):
        event = trc20.event_id("Approval(address,address,address,uint160,uint48)")
        code = op("MSTORE", 0, amount) + op("LOG4", 0, 64, event, WALLET, USDT, USDT)
        return stage.chain.deploy(MAKER_KEY, init_code(code))

    granting, revoking = pretender(500 * UNIT), pretender(0)
    stage.configure('[policy]\nmax_per_plan = ["500 USDT", "100 TRX"]')
    payment = call(USDT, "transfer(address,uint256)", str(HOLDER), 500 * UNIT)
    with stage.client() as client:
        plan = client.simulate(intent(approve(granting, "500 USDT"), call(granting, "f()"), payment))
        assert plan.status == "refused" and "1000 USDT at stake" in plan.message
        assert client.simulate(intent(call(revoking, "f()"))).simulation.approvals == []


def test_a_swap_that_is_steered_to_a_far_worse_price_needs_a_person(stage):
    stage.configure(f'[policy]\nallowed_recipients = ["{HOLDER}"]')
    allow(stage.chain, USDT, CURRENT_V2_ROUTER)
    stage.chain.swap_on_v2(USDT, "TRX", 5_000_000 * UNIT)
    sale = swap("USDT", "TRX", "100 USDT")
    with stage.client() as client:
        for steered in (sale, swap("USDT", "TRX", "100 USDT", venue=V2), buy("USDT", "TRX", "100 TRX", venue=V2)):
            plan = client.simulate(intent(steered))
            assert plan.simulation.steps[0].price_impact_percent < 1
            assert plan.status == "needs_approval" and "far worse price" in plan.message
            assert [hazard.code for hazard in plan.simulation.hazards] == ["HIGH_PRICE_IMPACT"]
        best = client.simulate(intent(approve("router", "100 USDT"), sale))
    assert (best.status, best.simulation.hazards) == ("ready_to_execute", [])
