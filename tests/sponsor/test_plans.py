"""A step's own `from`: one plan over many accounts, which costs on the chain what it said."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.automation.helpers import run as wait
from tests.automation.helpers import working
from tests.engine.conftest import market  # noqa: F401  A fixture.
from tests.support.deposits import deposit_address, deposit_key
from tests.support.proxy import Proxy, Reply, lose_request
from tests.support.sponsored import DOLLAR, OWN_STAKE, TRX, deposit, held_sun, phrase_table, sent_from, use_phrase
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger, swap
from tronplan.config.sandbox_accounts import STAKER, USDT, account_address, account_key
from tronplan.engine.progress import Progress
from tronplan.engine.report import execution_result
from tronplan.errors import InputError
from tronplan.model.run import Fate
from tronplan.tron.amounts import trx_text

LENDER = account_address(STAKER)


def collect(indexes, to=HOLDER, amount="10 USDT", **options):
    steps = (sent_from(index, send_usdt(to, amount)) for index in indexes)
    return intent(*steps, **{"max_in_flight": 100, "on_failure": "continue"} | options)


def run_at_its_price(stage, client, document, indexes, others=()):
    """Under a cap of exactly what was predicted, which is also what all the accounts lose, with the rent."""
    before_sun = held_sun(stage.chain, WALLET, LENDER, *others, indexes=indexes)
    plan = client.simulate(document)
    assert plan.status == "ready_to_execute", plan.message
    cap = trx_text(plan.simulation.total_cost_sun).removesuffix(" TRX")
    run = client.execute(document | {"max_cost_trx": cap, "again": True})
    assert run.status == "all_steps_completed", run.message
    planned, done = (
        [line.model_dump(exclude={"tx_hash"}) for line in each.preparations]
        for each in (plan.simulation, run.execution)
    )
    assert planned == done
    rent_sun = sum(order.cost_sun for order in run.execution.orders if order.provider != "stake")
    lost_sun = before_sun - held_sun(stage.chain, WALLET, LENDER, *others, indexes=indexes)
    assert plan.simulation.total_cost_sun == run.execution.total_cost_sun == lost_sun + rent_sun
    return plan.simulation, run.execution


def kinds(simulation):
    return [(line.step, line.kind) for line in simulation.preparations]


def test_empty_addresses_are_activated_and_rented_for_and_a_second_sweep_gets_its_bandwidth(stage):
    use_phrase(stage)
    deposit(stage.chain, usdt=dict.fromkeys(range(4), 20 * DOLLAR), sun={0: 1})
    with stage.client() as client:
        plan, run = run_at_its_price(stage, client, collect(range(4), to=NON_HOLDER), range(4))
        assert kinds(plan) == [(1, "energy"), *((n, kind) for n in (2, 3, 4) for kind in ("activation", "energy"))]
        assert [line.amount for line in plan.preparations if line.kind == "energy"] == [124_000, *[65_000] * 3]
        assert plan.total_cost_sun < plan.burn_only_cost_sun / 2
        first, *others = (each.block for each in run.steps)
        assert first < min(others), "the step that has the energy for the collector's first receipt goes ahead"
        assert (run.steps[2].from_, run.steps[2].from_name) == (str(deposit_address(2)), "deposits/2")
        landed = sorted(range(4), key=lambda n: (run.steps[n].block, n), reverse=True)  # A group may straddle blocks.
        assert [each.from_ for each in client.history().payments] == [str(deposit_address(n)) for n in landed]

        plan, _ = run_at_its_price(stage, client, collect([1, 2], to=NON_HOLDER), range(4))
        assert [line.amount for line in plan.preparations if line.kind == "trx"] == [345_000, 345_000]
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 60 * DOLLAR
    assert held_sun(stage.chain, indexes=range(4)) == 1


def test_with_no_seller_each_address_gets_just_the_trx_that_it_lacks(stage):
    use_phrase(stage, sandbox_providers=False)
    deposit(stage.chain, usdt=dict.fromkeys(range(3), 10 * DOLLAR), sun={0: 2 * TRX, 1: 50 * TRX})
    with stage.client() as client:
        plan, _ = run_at_its_price(stage, client, collect(range(3)), range(3))
    assert [(line.step, line.kind, line.amount) for line in plan.preparations] == [
        (1, "trx", plan.steps[0].energy_required * 100 - 2 * TRX),
        (3, "activation", plan.steps[2].energy_required * 100),
    ]
    assert held_sun(stage.chain, indexes=[0, 2]) == 0


@pytest.mark.parametrize("sponsor", ["default", "cold"])
def test_own_stake_is_lent_used_and_taken_back(stage, sponsor):
    stage.set_environment(STAKE_KEY=account_key(STAKER).hex())
    use_phrase(stage, OWN_STAKE)
    deposit(stage.chain, usdt=dict.fromkeys(range(3), 10 * DOLLAR))
    staked = stage.chain.post("/wallet/getaccount", address=LENDER)["frozenV2"]
    with stage.client() as client:
        plan, _ = run_at_its_price(stage, client, collect(range(3)) | {"from": sponsor}, range(3))
    assert {line.provider for line in plan.preparations if line.kind == "energy"} == {"stake"}
    assert stage.chain.post("/wallet/getaccount", address=LENDER)["frozenV2"] == staked


def test_a_staker_keeps_the_trx_for_its_returns_instead_of_lending_more(stage):
    staker = account_address(2)
    stage.set_environment(STAKE_KEY=account_key(2).hex())
    use_phrase(stage, OWN_STAKE, count=4, sandbox_providers=False)
    stage.sandbox.set_energy_stake(staker, 100_000)
    stage.chain.pay(account_key(2), HOLDER, stage.chain.trx_balance(staker) - TRX)
    deposit(stage.chain, usdt=dict.fromkeys(range(4), 10 * DOLLAR))
    with stage.client() as client:
        run = client.execute(collect(range(4)))
    assert (run.status, run.execution.warnings) == ("all_steps_completed", [])
    assert "stake" in {order.provider for order in run.execution.orders}
    resources = (stage.chain.post("/wallet/getaccountresource", address=deposit_address(n)) for n in range(4))
    assert not any(each.get("EnergyLimit") for each in resources)

    with working() as service:  # Had every return expired.
        store = service.runtime.store
        plan, stored = wait(store.plans.get(run.plan_id)).plan, wait(store.runs.get(run.plan_id))
    dead = {txid: Fate(state="dead") for txid, each in stored.attempts.items() if each.purpose == "undelegate"}
    report = execution_result(Progress(plan, replace(stored, settled=True)).with_fates(dead)).execution
    lent = [each.transaction.operation for each in stage.sandbox.transactions(staker)][-len(dead) :]
    (warning,) = report.warnings
    assert f"{trx_text(sum(each.balance for each in lent))} to {deposit_address(0)} and {len(dead) - 1} more" in warning
    assert all("is still delegated" in order.message for order in report.orders)


def test_no_more_preparations_or_returns_are_signed_at_once_than_the_nodes_rate_lets_out_in_time(stage, monkeypatch):
    monkeypatch.setattr("tronplan.engine.wave.MAX_IN_FLIGHT", 2)  # As a low rate does, which would take minutes.
    stage.set_environment(STAKE_KEY=account_key(STAKER).hex())
    use_phrase(stage, OWN_STAKE)
    deposit(stage.chain, usdt=dict.fromkeys(range(3), 10 * DOLLAR))
    with stage.client() as client:
        run_at_its_price(stage, client, collect(range(3)), range(3))
    for account, sizes in ((WALLET, [2, 1]), (LENDER, [2, 1, 2, 1])):
        together = Counter(each.transaction.raw.expiration for each in stage.sandbox.transactions(account))
        assert list(together.values()) == sizes


def test_the_cheapest_sellers_take_what_their_stock_allows_in_bulk(stage, market):  # noqa: F811
    stage.set_environment(DEPOSIT_PHRASE="abandon " * 11 + "about")
    zap, ten, cat = market(
        tables=phrase_table(),
        tronzap={"price_sun": 20, "balance_sun": 3 * TRX},
        tenergy={"price_sun": 25, "stock": 140_000},
        catfee={"price_sun": 40},
    )
    deposit(stage.chain, usdt=dict.fromkeys(range(5), 10 * DOLLAR))
    with stage.client() as client:
        _, run = run_at_its_price(stage, client, collect(range(5)), range(5))
    assert [len(server.orders) for server in (zap, ten, cat)] == [2, 2, 1]
    assert (len(zap.batches), len(ten.batches)) == (1, 1)
    sent = (stage.chain.post("/wallet/gettransactionbyid", value=each.tx_hash) for each in run.steps)
    assert len({each["raw_data"]["expiration"] for each in sent}) == 1, "they were signed together"


def test_a_row_that_never_arrives_fails_alone_and_a_resume_finishes_it(stage, market):  # noqa: F811
    stage.set_environment(DEPOSIT_PHRASE="abandon " * 11 + "about")
    cheap, _ = market(
        top="delivery_timeout_seconds = 3",
        tables=phrase_table(),
        tenergy={"price_sun": 20, "stock": 70_000, "delivery": "never"},
        catfee={"price_sun": 40},
    )
    deposit(stage.chain, usdt=dict.fromkeys(range(2), 10 * DOLLAR))
    with stage.client() as client:
        run = client.execute(collect(range(2)))
        assert run.status == "partial_execution"
        assert sorted(each.error or "" for each in run.execution.steps) == ["", "DELEGATION_TIMEOUT"]
        lines = client.history().payments
        assert sorted(line.status for line in lines) == ["completed", "not_sent"]
        assert sum(line.cost_sun for line in lines) == run.execution.total_cost_sun
        cheap.stock = 0
        rest = client.resume(run.plan_id, dry_run=True)
        assert [line.kind for line in rest.simulation.preparations] == ["energy"]
        assert client.execute(rest.plan_id).status == "all_steps_completed"
    assert [stage.chain.token_balance(USDT, deposit_address(n)) for n in range(2)] == [0, 0]


def test_steps_see_what_other_senders_left_and_any_action_may_have_its_own_sender(stage):
    use_phrase(stage)
    deposit(stage.chain, usdt={1: 30 * DOLLAR})
    document = intent(
        send_trx(deposit_address(0), "3 TRX"),
        sent_from(0, send_trx(HOLDER, "3 TRX")),
        sent_from(1, step("approve", token_address="USDT", spender="router", amount="20 USDT")),
        sent_from(1, swap("USDT", "TRX", "20 USDT")),
        {
            "action": "transfer_trc20",
            "from": str(deposit_address(1)),
            "to": str(HOLDER),
            "amount": "5 USDT",
            "memo": "x",
        },
    )
    with stage.client() as client:
        plan = client.simulate(document)
        run = client.execute(plan.plan_id)
    assert run.status == "all_steps_completed", run.message
    assert [line.address for line in plan.simulation.preparations if line.kind == "activation"] == [
        str(deposit_address(1))
    ]
    assert abs(run.execution.total_cost_sun - plan.simulation.total_cost_sun) < TRX / 2
    assert stage.chain.token_balance(USDT, deposit_address(1)) == 5 * DOLLAR


def test_what_cannot_run_is_told_before_anything_is_spent(stage):
    use_phrase(stage)
    deposit(stage.chain, usdt=dict.fromkeys(range(3), 10 * DOLLAR), sun={2: 101 * TRX, 9: 2 * TRX})
    stage.chain.require_signatures(deposit_key(2), 2, [deposit_address(2), HOLDER])
    with stage.client() as client:
        plan = client.simulate(collect(range(4)))
        assert [each.error for each in plan.simulation.steps] == [None, None, "UNAUTHORIZED", "INSUFFICIENT_BALANCE"]
        assert {line.step for line in plan.simulation.preparations} == {1, 2}

        poor = client.simulate(collect(range(2)) | {"from": "deposits/9"})
        assert (poor.status, poor.remedy) == ("simulation_failed", f"Add 0.2 TRX to {deposit_address(9)}.")
        # A sponsor pays fees, and never a step's amount.
        assert client.simulate(intent(sent_from(9, send_trx(HOLDER, "3 TRX")))).error == "INSUFFICIENT_BALANCE"

        for wrong, words in (
            (sent_from(50, send_trx(HOLDER, "1 TRX")), "deposits/0 to deposits/49"),
            ({"from": None, **send_trx(HOLDER, "1 TRX")}, "leave it out"),
            (sent_from(1, step("buy_energy", amount=65_000)), "rents what they need by itself"),
        ):
            with pytest.raises(InputError, match=words):
                client.simulate(intent(wrong))


def test_the_policy_counts_every_sender_but_not_a_collection_into_a_configured_wallet(stage):
    limits = f'[policy]\nmax_per_plan = ["15 USDT", "12 TRX"]\nallowed_recipients = ["{NON_HOLDER}", "{HOLDER}"]\n'
    use_phrase(stage, f'{limits}[contacts]\nfriend = "{HOLDER}"\n')
    deposit(stage.chain, usdt=dict.fromkeys(range(5), 10 * DOLLAR))
    with stage.client() as client:

        def verdict(document):
            plan = client.simulate(document)
            return plan.message or plan.status

        assert verdict(collect(range(2), to=WALLET)) == "ready_to_execute"
        assert "20 USDT at stake" in verdict(collect(range(2), to="friend"))
        assert "not in allowed_recipients" in verdict(collect([0], to=deposit_address(7)))
        assert "not in allowed_recipients" in verdict(collect([0], to=stranger(1)))
        assert "max_per_plan is 12 TRX" in verdict(collect(range(5), to=WALLET))
        assert verdict(intent(send_usdt(NON_HOLDER, "6 USDT"), sent_from(0, send_usdt(HOLDER, "10 USDT")))).startswith(
            "The plan puts 16 USDT at stake"
        )


def test_plans_that_share_accounts_take_turns_and_none_waits_for_ever(stage):
    use_phrase(stage, count=3)
    deposit(stage.chain, usdt=dict.fromkeys(range(3), 10 * DOLLAR), sun=dict.fromkeys(range(3), 30 * TRX))
    documents = [
        *(collect([(n + 1) % 3], amount="4 USDT") | {"from": f"deposits/{n}"} for n in range(3)),
        collect([2, 1, 0], amount="3 USDT"),
        intent(send_usdt(HOLDER, "3 USDT")) | {"from": "deposits/1"},
    ]
    with stage.client() as client:
        plans = [client.simulate(document | {"max_cost_trx": 30}) for document in documents]
        for plan in plans:
            client.execute(plan.plan_id, wait=False)
        runs = [client.status(plan.plan_id, wait=True) for plan in plans]
    assert {run.status for run in runs} == {"all_steps_completed"}
    assert [stage.chain.token_balance(USDT, deposit_address(n)) for n in range(3)] == [3 * DOLLAR, 0, 3 * DOLLAR]


def test_a_sponsor_pays_withdrawals_while_its_sweep_waits_for_energy(stage, market):  # noqa: F811
    stage.set_environment(DEPOSIT_PHRASE="abandon " * 11 + "about")
    (seller,) = market(tables=phrase_table(), tenergy={"delivery": "never"})
    deposit(stage.chain, usdt={0: 10 * DOLLAR})
    with stage.client() as client:
        sweep = client.execute(collect([0]), wait=False)
        assert seller.accepted.wait(60)
        assert client.execute(intent(send_trx(HOLDER, "1 TRX"))).status == "all_steps_completed"
        own = client.execute(intent(send_usdt(HOLDER, "1 USDT")) | {"from": "deposits/0"}, wait=False)
        stage.chain.wait_blocks(5)
        assert [client.status(each.plan_id).status for each in (sweep, own)] == ["running", "queued"]
        client.cancel(own.plan_id)
        seller.orders[0].state = "failed"


def test_a_node_that_lags_gets_nothing_activated_or_rented_twice(stage):
    deposit(stage.chain, usdt={0: 10 * DOLLAR})
    shown, lagging = [], {"left": 0}

    def one_reading_behind(request):
        """Each new state of the account is hidden at its first reading."""
        shown.append(request.forward().json)
        lagging["left"] += (is_new := (len(shown) > 1 and shown[-1].keys() != shown[-2].keys()) or _more(*shown[-2:]))
        return Reply.of(shown[-2] if is_new else shown[-1])

    with Proxy(stage.url) as proxy:
        use_phrase(stage, url=proxy.url)
        proxy.on("getaccount", one_reading_behind, when=lambda request: deposit_address(0).hex() in str(request.body))
        proxy.on("broadcasthex", lose_request, times=1)
        with stage.client() as client:
            run = client.execute(collect([0]))
    assert run.status == "all_steps_completed", run.message
    assert lagging["left"] == 2
    assert kinds(run.execution) == [(1, "activation"), (1, "energy")]
    assert len(stage.chain.transactions_from(WALLET)) == 1


def test_a_sender_that_needs_no_funding_is_not_read_again_after_that_of_the_others(stage):
    deposit(stage.chain, usdt=dict.fromkeys(range(2), 10 * DOLLAR), sun={1: 1})
    with Proxy(stage.url) as proxy:
        use_phrase(stage, url=proxy.url)
        with stage.client() as client:
            assert client.execute(collect(range(2))).status == "all_steps_completed"
        read = [request.json["address"] for request in proxy.seen("/getaccount") if request.path.endswith("account")]
    assert read.count(deposit_address(1).hex()) < read.count(deposit_address(0).hex())


def _more(*replies):
    return len({len(reply.get("account_resource", ())) for reply in replies}) > 1


def test_what_a_step_delegates_to_another_sender_or_takes_back_is_counted(stage):
    stage.set_environment(STAKE_KEY=account_key(STAKER).hex())
    use_phrase(stage, '[wallets.cold]\nkey_env = "STAKE_KEY"\n', count=1)
    deposit(stage.chain, usdt={0: 20 * DOLLAR}, sun={0: TRX})
    terms, payment = (
        {"to": str(deposit_address(0)), "resource_type": "energy"},
        sent_from(0, send_usdt(HOLDER, "10 USDT")),
    )
    with stage.client() as client:
        for first, is_rented in (
            (step("delegate", **terms, units=200_000), False),
            (step("undelegate", **terms, amount="all"), True),
        ):
            plan, _ = run_at_its_price(stage, client, intent(first, payment) | {"from": "cold"}, [0])
            assert ((2, "energy") in kinds(plan)) == is_rented
