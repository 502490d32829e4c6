"""`sweep` on each face: what it takes, what it leaves and names, and that asking again takes nothing twice."""

import pytest

from tests.automation.helpers import EVERY_SECOND, opened, working
from tests.cli.conftest import tronplan  # noqa: F401  A fixture.
from tests.engine.conftest import market  # noqa: F401  A fixture.
from tests.support.agent import in_process
from tests.support.deposits import PHRASE, deposit_address, deposits_table
from tests.support.sponsored import DOLLAR, TRX, deposit, held_sun, phrase_table, use_phrase
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, stranger
from tests.web.site import API_TOKEN, PASSWORD, open_site
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT, account_key
from tronplan.errors import Error, InputError


def balances(stage, count):
    return [stage.chain.token_balance(USDT, deposit_address(index)) for index in range(count)]


def test_the_command_sweeps_what_is_worth_it_and_names_the_rest(stage, tronplan):  # noqa: F811
    use_phrase(stage)
    deposit(stage.chain, usdt={0: 7 * DOLLAR, 1: 90 * DOLLAR, 2: 50 * DOLLAR, 3: DOLLAR // 2, 4: 1})
    stage.chain.call(account_key(MARKET_MAKER), USDT, "addBlackList(address)", deposit_address(2))
    command = ("sweep", "deposits", "--token", "USDT", "--to", NON_HOLDER, "--minimum", "0.1 USDT")

    shown = tronplan(*command)
    assert shown.code != 0 and "--yes" in shown.err
    assert "from deposits/1, send 90 USDT" in shown.out and "2 senders for 2.2 TRX" in shown.out

    run = tronplan(*command, "--yes", "--json")
    assert (run.code, run.json["status"]) == (0, "all_steps_completed")
    reasons = {"deposits/2": "blacklisted", "deposits/3": "below_cost", "deposits/4": "below_minimum"}
    assert {each["wallet"]: each["reason"] for each in run.json["left_out"]} == reasons
    assert balances(stage, 5) == [0, 0, 50 * DOLLAR, DOLLAR // 2, 1]
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 97 * DOLLAR
    assert stage.chain.post("/wallet/getaccount", address=deposit_address(3)) == {}

    again = tronplan(*command, "--yes", "--json")
    assert (again.code, again.json["status"], len(again.json["left_out"])) == (0, "no_action_needed", 3)


def test_an_agent_sweeps_once_for_a_key_and_an_equal_deposit_is_swept_again(stage):
    use_phrase(stage, '[policy]\nmax_per_day = ["1 USDT", "50 TRX"]\n')
    deposit(stage.chain, usdt={3: 20 * DOLLAR})
    arguments = {"wallet": "deposits", "token": "USDT", "to": "default"}
    with in_process() as agent:
        assert agent.call("sweep", **arguments | {"to": HOLDER})["error"] == "POLICY_DENIED"
        first = agent.run("sweep", **arguments, idempotency_key="monday")
        deposit(stage.chain, usdt={3: 20 * DOLLAR})
        assert agent.run("sweep", **arguments, idempotency_key="monday")["plan_id"] == first["plan_id"]
        conflict = agent.error("sweep", **arguments | {"token": "TRX"}, idempotency_key="monday")
        assert conflict["error"] == "IDEMPOTENCY_CONFLICT"
        assert agent.run("sweep", **arguments)["status"] == "all_steps_completed"
    assert stage.chain.token_balance(USDT, WALLET) == 1_040 * DOLLAR


def test_trx_is_swept_whole_and_dust_cannot_make_a_sweep_too_dear_for_its_sponsor(stage, monkeypatch):
    monkeypatch.setattr("tronplan.plans.sweep.MAX_LISTED", 3)
    use_phrase(stage)
    deposit(stage.chain, usdt={0: 30 * DOLLAR, **dict.fromkeys(range(1, 5), 1)}, sun={5: 9 * TRX, 9: 2 * TRX})
    with stage.client() as client:
        run = client.sweep("deposits", "USDT", str(HOLDER), sponsor="deposits/9")
        assert (run.status, len(run.left_out)) == ("all_steps_completed", 3)
        assert "leaves out 4 wallets" in client.sweep("deposits", "USDT", str(HOLDER), minimum="1 USDT").warnings[0]
        assert client.sweep("deposits", "TRX", str(HOLDER), sponsor="deposits/9").execution.step_count == 1
    assert (held_sun(stage.chain, indexes=[5]), held_sun(stage.chain, indexes=[9])) == (0, 900_000)


def test_mistakes_are_named_and_an_xpub_only_plans(stage):
    stage.configure(deposits_table(5))
    deposit(stage.chain, usdt={0: 30 * DOLLAR})
    with stage.client() as client:
        for changes, words in (
            ({"wallet": "default"}, "those are: deposits"),
            ({"minimum": "5"}, 'such as "5 USDT"'),
            ({"minimum": "5 TRX"}, 'such as "5 USDT"'),
            ({"sponsor": "nobody"}, "sponsor: there is no wallet 'nobody'"),
            ({"to": "nobody"}, "to: .* nor is it a wallet .default, deposits/0"),
        ):
            with pytest.raises(InputError, match=words):
                client.sweep(**{"wallet": "deposits", "token": "USDT", "to": str(HOLDER)} | changes)
        plan = client.sweep("deposits", "USDT", str(HOLDER), sponsor="deposits/4", dry_run=True)
        assert f"the sponsor {deposit_address(4)} has never been activated" in plan.message
        plan = client.sweep("deposits", "USDT", str(HOLDER), dry_run=True)
        assert plan.status == "ready_to_execute"
        with pytest.raises(Error, match="only an xpub"):
            client.execute(plan.plan_id)
    assert stage.chain.transactions_from(WALLET) == []


def test_a_standing_order_sweeps_as_deposits_come_and_needs_a_budget_only_for_what_leaves(stage):
    def order(to):
        action = {"type": "sweep", "params": {"wallet": "deposits", "token": "USDT", "to": to, "minimum": "5 USDT"}}
        return {"trigger": EVERY_SECOND, "action": action, "constraints": {"max_daily_spend": ["100 TRX"]}}

    stage.set_environment(DEPOSIT_PHRASE=PHRASE)
    with opened(stage) as office:
        office.configure(phrase_table(5))
        with pytest.raises(InputError, match="no budget in USDT"):
            office.client.create_standing_order(order(str(HOLDER)))
        rule = office.client.create_standing_order(order("default"))
        assert rule.summary.endswith(f"sweep USDT from each address of deposits that holds 5 USDT or more to {WALLET}")
        with working():
            office.await_event(rule, "skipped")
            deposit(stage.chain, usdt={1: 2 * DOLLAR, 4: 12 * DOLLAR})
            office.until(lambda: balances(stage, 5) == [0, 2 * DOLLAR, 0, 0, 0], "the sweep")
            office.client.cancel_standing_order(rule.id)
        assert office.client.get_rule(rule.id).executions == 1


def test_the_page_shows_what_the_sponsor_supplies_and_who_is_left_out(stage):
    use_phrase(stage, '[policy]\napproval_above = ["1 TRX", "1 USDT"]\n')
    deposit(stage.chain, usdt={0: 30 * DOLLAR, 1: 40 * DOLLAR, 2: 1})
    with stage.client() as client:
        plan = client.sweep("deposits", "USDT", str(HOLDER))
    stage.set_environment(TRONPLAN_WEB_PASSWORD=PASSWORD, TRONPLAN_API_TOKEN=API_TOKEN)
    with open_site() as site:
        operator, path = site.operator(), f"/plans/{plan.plan_id}"
        review = operator.get(path)
        operator.press(review, "Approve and run")
        assert site.finish(path).status == "all_steps_completed"
        for page in (review, operator.get(path)):
            for words in (
                "Activation of 2 senders",
                "130,000 energy for 2 senders",
                "deposits/2, which holds 0.000001",
            ):
                assert words in page.text


def test_the_sponsor_pays_for_activating_a_new_collector_of_trx(stage):
    use_phrase(stage, count=2)
    deposit(stage.chain, sun={0: 90 * TRX, 1: 50 * TRX})
    before_sun = held_sun(stage.chain, WALLET)
    with stage.client() as client:
        run = client.sweep("deposits", "TRX", str(stranger(1)))
    assert run.status == "all_steps_completed", run.message
    assert (held_sun(stage.chain, stranger(1)), held_sun(stage.chain, indexes=range(2))) == (140 * TRX, 0)
    assert run.execution.total_cost_sun == before_sun - held_sun(stage.chain, WALLET) == 1_100_000


def test_a_retry_gets_the_plan_that_waits_or_the_run_even_if_that_swept_only_its_sponsor(stage):
    use_phrase(stage, '[policy]\napproval_above = ["1 USDT", "50 TRX"]\n', count=1)
    deposit(stage.chain, usdt={0: 20 * DOLLAR}, sun={0: 20 * TRX})
    arguments = {"wallet": "deposits", "token": "USDT", "sponsor": "deposits/0"}
    with in_process() as agent:
        waiting = [agent.call("sweep", **arguments, to=HOLDER, idempotency_key="out") for _ in range(2)]
        ran = [agent.run("sweep", **arguments, to="default", idempotency_key="in") for _ in range(2)]
    for (first, retry), status in ((waiting, "needs_approval"), (ran, "all_steps_completed")):
        assert (retry["plan_id"], retry["status"]) == (first["plan_id"], status)


def test_a_seller_that_took_a_round_and_delivered_nothing_gets_no_other(stage, market):  # noqa: F811
    stage.set_environment(DEPOSIT_PHRASE=PHRASE)
    sellers = {"tenergy": {"price_sun": 20, "delivery": "never"}, "catfee": {"price_sun": 25}}
    faithless, _ = market(top="delivery_timeout_seconds = 3", tables=phrase_table(2), **sellers)
    deposit(stage.chain, usdt={0: 20 * DOLLAR, 1: 10 * DOLLAR})
    with stage.client() as client:
        client.sweep("deposits", "USDT", str(HOLDER), resource_strategy="per_step")
    assert (len(faithless.orders), balances(stage, 2)) == (1, [20 * DOLLAR, 0])
