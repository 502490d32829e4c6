import re
from decimal import Decimal

import pytest

from tests.support.providers import SERVERS
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_usdt
from tests.web.site import POLICY, open_site, words


def fees_sun(page):
    return int(Decimal(re.match(r"Fees ([\d.]+) TRX", words(page, "cost"))[1]) * 1_000_000)


@pytest.mark.parametrize("kind", ["catfee", "merx"])
def test_the_fees_shown_are_what_left_the_providers_deposit_and_the_wallet(stage, kind):
    with SERVERS[kind](stage.url, price_sun=31, bandwidth_price_sun=2_000) as provider:
        stage.configure(f'{POLICY}[providers.{kind}]\nbase_url = "{provider.url}"', sandbox_providers=False)
        stage.set_environment(**provider.environment())
        deposit_sun, held_sun = provider.balance_sun, stage.chain.trx_balance(WALLET)
        with open_site() as site:
            plan = site.plan(intent(send_usdt(HOLDER, "6 USDT", memo="Burns a fee"), send_usdt(NON_HOLDER, "1 USDT")))
            operator = site.operator()
            review = operator.get(plan)
            assert provider.balance_sun == deposit_sun
            operator.press(review, "Approve and run")
            assert site.finish(plan).status == "all_steps_completed"
            shown_sun = fees_sun(operator.get(plan))
    rent_sun, burn_sun = deposit_sun - provider.balance_sun, held_sun - stage.chain.trx_balance(WALLET)
    assert rent_sun > 0 and burn_sun > 0
    assert fees_sun(review) == shown_sun == rent_sun + burn_sun
