"""The soak's checks of sweeps pass an honest sweep, and each of them fails at the misdeed that it is for."""

from soak.audit import audit
from soak.jobs import Job
from soak.sweeps import COLLECTOR, Sweeps
from tests.support.deposits import deposit_address, deposit_key
from tests.support.sponsored import DOLLAR, OWN_STAKE, TRX, deposit, use_phrase
from tronplan.config.sandbox_accounts import STAKER, USDT, account_address, account_key
from tronplan.tron.transaction import delegate


def test_each_misdeed_on_the_chain_is_found(stage):
    stage.set_environment(STAKE_KEY=account_key(STAKER).hex())
    use_phrase(stage, OWN_STAKE)
    chain, lender = stage.chain, account_address(STAKER)
    deposit(chain, usdt={0: 5 * DOLLAR})
    with stage.client() as client:
        plan = client.sweep("deposits", "USDT", str(COLLECTOR), dry_run=True)
        client.execute(plan.plan_id)
        run = chain.wait_until(lambda: (now := client.status(plan.plan_id)).execution.final and now, "finality")
    sweeps = Sweeps(None, chain, (0, STAKER), int, [Job([], {}, {plan.plan_id: plan}, {plan.plan_id: run})])

    def found():
        entries = stage.sandbox.transactions()
        findings = audit([], entries, [], set(), lender, None, sweeps.reports)
        sweeps.audit(findings, entries)
        return {name: len(cases) for name, cases in vars(findings).items() if cases}

    assert found() == {}
    deposit(chain, usdt={0: 5 * DOLLAR})
    assert found() == {"left_unswept": 1}
    chain.pay(account_key(0), deposit_address(0), 20 * TRX)
    chain.send(account_key(STAKER), delegate(lender, deposit_address(0), "energy", TRX))
    chain.call(deposit_key(0), USDT, "transfer(address,uint256)", COLLECTOR, 5 * DOLLAR)
    # The second transfer is both more than was asked for, and in no report.
    assert found() == {"fundings_unlike_the_reports": 1, "loans_not_returned": 1, "swept_twice": 2}
