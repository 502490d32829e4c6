"""A standing order that claims rewards, stakes them and votes."""

from tests.automation.helpers import EVERY_SECOND, TRX, opened, order, run, working
from tests.support.stage import WALLET, step
from tronplan.config.sandbox_accounts import PRODUCERS
from tronplan.model.clock import DAY_MS
from tronplan.operations.automation import approve_rule
from tronplan.operations.operation import PERSON

COMPOUND = (
    step("claim_rewards"),
    step("stake", amount="use_previous_output", resource_type="energy"),
    step("vote", votes={str(PRODUCERS[0]): "100%"}),
)


def test_it_is_approved_once_passes_over_what_is_too_little_and_waits_out_its_24_hours(stage):
    stage.sandbox.set_reward(WALLET, 0)
    with opened(stage) as office:
        office.configure('[policy]\nmax_per_plan = ["500 TRX"]')
        rule = office.client.create_standing_order(order(EVERY_SECOND, *COMPOUND))
        assert rule.status == "needs_approval" and "step 3 replaces the wallet's votes" in rule.message

        def skipped_for(cause):
            office.until(lambda: any(cause in each.message for each in office.history(rule, "skipped")), cause)

        with working() as service:
            run(approve_rule(service, {"order_id": rule.id}, PERSON))
            skipped_for("no rewards to claim")
            stage.sandbox.set_reward(WALLET, TRX // 2)
            skipped_for("comes to 0.5 TRX")
            stage.sandbox.set_reward(WALLET, 40 * TRX, claimed_ms=stage.chain.head().time_ms - DAY_MS + 2_000)
            office.await_event(rule, "completed")
            fired_at = office.history(rule, "fired")[0].at
            skipped_for("once in 24 hours")  # The next is a day away, which no firing waits for.
        held = stage.chain.post("/wallet/getaccount", address=WALLET)
        assert held["votes"] == [{"vote_address": PRODUCERS[0].hex(), "vote_count": 40}]
        assert not [each for each in office.history(rule, "skipped") if "24 h" in each.message and each.at < fired_at]
        assert {"failed", "paused"}.isdisjoint(office.events(rule))
        assert not [each for each in office.notices(rule.id) if each["event"].endswith("skipped")]
        assert int(office.client.get_rule(rule.id).budgets[0].spent) >= 40 * TRX
