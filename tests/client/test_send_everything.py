from tests.support.stage import NON_HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger
from tronplan.config.sandbox_accounts import USDD, USDT, WTRX, account_key

TO = stranger("new home")


def send_all(token):
    return step("transfer_trc20", to=TO, contract_address=token, amount="all")


def test_everything_is_sent_whichever_balances_are_zero(stage, client):
    chain = stage.chain
    held = {token: chain.token_balance(token, WALLET) for token in (WTRX, USDT, USDD)}
    assert held[USDT] and not held[WTRX]
    everything = intent(*map(send_all, held), send_trx(TO, "all"), send_all(USDT), idempotency_key="moving")
    run = client.execute(everything)
    assert run.status == "all_steps_completed", run.message
    assert {token: chain.token_balance(token, TO) for token in held} == held and chain.trx_balance(WALLET) == 0
    first = run.execution.steps[0]
    assert (first.amount, first.tx_hash, first.burn_sun) == ("0", None, 0) and "nothing is sent" in first.summary
    sent = 1 + sum(map(bool, held.values()))
    assert len(chain.transactions_from(WALLET)) == len(client.history().payments) == sent
    assert client.execute(everything).plan_id == run.plan_id
    again = client.simulate(intent(*everything["steps"]))
    assert (again.status, again.error) == ("simulation_failed", "INSUFFICIENT_BALANCE") and "Add" not in again.remedy


def test_a_balance_that_goes_after_planning_stops_the_run_and_nothing_counts_as_done(stage):
    with stage.client() as client:
        plan = client.simulate(intent(send_all(WTRX), send_usdt(TO, "all"), send_trx(TO, "1 TRX")))
        held = stage.chain.token_balance(USDT, WALLET)
        stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", NON_HOLDER, held)
        run = client.execute(plan.plan_id)
        assert (run.status, run.execution.failed_step, run.execution.completed_steps) == ("failed", 2, 0)
        assert client.resume(run.plan_id).status == "all_steps_completed"
    assert stage.chain.trx_balance(TO) == 1_000_000
