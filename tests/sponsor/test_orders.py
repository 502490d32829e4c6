"""Standing orders whose steps have senders of their own."""

from tests.automation.helpers import EVERY_SECOND, opened, order, working
from tests.support.deposits import PHRASE, deposit_address, deposits_table
from tests.support.sponsored import DOLLAR, deposit, phrase_table
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, send_trx
from tronplan.automation.parse.order import parse_order
from tronplan.automation.parse.section import RuleScope
from tronplan.config.sandbox_accounts import USDT, account_key
from tronplan.model.names import Names
from tronplan.tron.address import Address


def sweep_order(trigger, to):
    action = {"type": "sweep", "params": {"wallet": "deposits", "token": "USDT", "to": to}}
    return {"trigger": trigger, "action": action, "constraints": {"max_daily_spend": ["100 TRX"]}}


def test_a_sweep_waits_for_a_worker_with_the_phrase_and_its_collector_may_be_the_first_address(stage):
    deposit(stage.chain, usdt={1: 12 * DOLLAR})
    stage.set_environment(DEPOSIT_PHRASE=PHRASE)
    hot = f'[wallets.hot]\naddress = "{deposit_address(0)}"\n'
    with opened(stage) as office:
        office.configure(deposits_table(3) + hot)
        with working():
            rule = office.client.create_standing_order(sweep_order(EVERY_SECOND, "hot"))
            assert "No lasting worker has the key of deposits, so nothing is paid from it." in rule.warnings
            office.await_event(rule, "missed")
        assert office.events(rule, "failed") == []
        office.configure(phrase_table(3) + hot)
        with working():
            office.until(lambda: stage.chain.token_balance(USDT, deposit_address(0)) == 12 * DOLLAR, "the sweep")
            office.client.cancel_standing_order(rule.id)


def test_a_step_does_not_pay_from_an_account_that_has_taken_its_wallets_name(stage):
    stage.set_environment(OLD_KEY=account_key(1).hex(), NEW_KEY=account_key(6).hex())
    wallets = '[wallets.{}]\nkey_env = "OLD_KEY"\n[wallets.{}]\nkey_env = "NEW_KEY"\n'
    with opened(stage) as office:
        office.configure(wallets.format("petty", "reserve"))
        rule = office.client.create_standing_order(
            order(EVERY_SECOND, {"from": "petty", **send_trx(NON_HOLDER, "1 TRX")})
        )
        office.configure(wallets.format("former", "petty"))
        with working():
            assert "now names another account" in office.await_event(rule, "failed").message
        assert office.client.get_rule(rule.id).executions == 0


def test_an_order_repeats_only_if_a_step_empties_the_very_balance_that_it_watches():
    def repeats(watched):
        trigger = {"type": "balance_above", "threshold": "5 TRX", "address": str(watched)}
        document, problems = order(trigger, {"from": str(HOLDER), **send_trx(NON_HOLDER, "all")}), []
        scope = RuleScope(Names({}, None), lambda who: Address.parse(who) if who else WALLET, lambda who: None, [])
        terms = parse_order(document, scope, problems)
        assert not problems
        return terms.repeats

    assert (repeats(HOLDER), repeats(WALLET)) == (True, False)
