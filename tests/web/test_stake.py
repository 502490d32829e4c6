"""What a person and an agent are shown of stake."""

from tests.support.agent import in_process
from tests.support.stage import HOLDER, intent, step
from tests.web.site import POLICY, open_site, words
from tronplan.cli import main
from tronplan.config.sandbox_accounts import PRODUCERS

STEPS = (
    step("stake", amount="900 TRX", resource_type="energy"),
    step("vote", votes={str(PRODUCERS[0]): "100%"}),
    step("delegate", to=HOLDER, amount="200 TRX", resource_type="energy"),
    step("unstake", amount="300 TRX", resource_type="energy"),
)


def test_the_review_the_history_and_the_portfolio_call_no_stake_a_payment(stage, capsys):
    stage.configure(POLICY)
    with open_site() as site:
        operator, plan = site.operator(), site.plan(intent(*STEPS))
        review = operator.get(plan)
        assert "No TRX or tokens, apart from fees. Staked or delegated 1,100 TRX" in words(review, "leaving")
        assert f"{HOLDER} 2,000 energy" in words(review, "recipients")
        assert "trims them from 900 to 600" in words(review, "warnings")
        operator.press(review, "Approve and run")
        assert site.finish(plan).status == "all_steps_completed"
        assert "No payment · Stake 900 TRX for energy" in words(operator.get("/history"), "payments")
        wallet = operator.get("/wallet")
    assert "For energy 600 TRX, of which 200 TRX is delegated Unstaking 300 TRX, until" in words(wallet, "stake")
    assert f"600 of 600 Rewards to claim 250 TRX {PRODUCERS[0]} 600 votes" in words(wallet, "votes")

    with in_process(engine="off") as agent:
        held = agent.call("get_portfolio")
        assert "claim_rewards" not in agent.tools()
        assert agent.call("claim_rewards")["simulation"]["steps"][0]["estimated_output"] == "250 TRX"
    assert (held["staked_sun"], held["unstaking_sun"], held["rewards_sun"]) == (600_000_000, 300_000_000, 250_000_000)
    assert held["votes"] == [{"producer": str(PRODUCERS[0]), "count": 600}]

    assert main(["portfolio"]) == 0
    shown, ends = capsys.readouterr().out, held["unstaking"][0]["ends_at"][:16].replace("T", " ")
    assert f"unstaking until {ends} UTC" in shown and f"600 for {PRODUCERS[0]}" in shown
