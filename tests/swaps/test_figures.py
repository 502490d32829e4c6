"""What is reported and counted of a swap is what the chain did, though the price moved after signing."""

import pytest

from tests.support.stage import WALLET, WatchfulSigner, intent
from tests.swaps.helpers import V2, V3, allow, buy, holdings, pause_universal_router
from tests.web.site import open_site
from tronplan.config.sandbox_accounts import PERMIT2, UNIVERSAL_ROUTER, USDT, V3_ROUTER
from tronplan.plans import job
from tronplan.tron.amounts import to_whole


@pytest.mark.parametrize(("venue", "router"), [(V2, UNIVERSAL_ROUTER), (V3, V3_ROUTER)], ids=["universal", "own"])
def test_an_exact_output_is_reported_and_counted_at_what_it_took(stage, venue, router):
    chain, is_universal = stage.chain, router == UNIVERSAL_ROUTER
    allow(chain, USDT, PERMIT2 if is_universal else router)
    if not is_universal:
        pause_universal_router(chain)
    signer = WatchfulSigner(
        before_1=lambda: chain.swap("TRX", USDT, 10**11), before_2=lambda: chain.swap(USDT, "TRX", 10**11)
    )
    options, held = {"venue": venue, "slippage": 5}, holdings(chain, WALLET)
    steps = buy("TRX", "USDT", "90 USDT", **options), buy("USDT", "TRX", "500 TRX", **options)
    with stage.client(signer=signer) as client:
        run = client.execute(intent(*steps, resource_strategy="no_resources", confirmation="solidified"))
        lines = [line for line in client.history().payments if line.direction == "out"]
    assert run.status == "all_steps_completed", run.message

    lost = {symbol: held[WALLET, symbol] - left for (_, symbol), left in holdings(chain, WALLET).items()}
    got_usdt, got_sun = (round(float(each.output_amount) * 10**6) for each in run.execution.steps)
    paid_sun, paid_usdt = lost["TRX"] + got_sun - run.execution.total_cost_sun, lost["USDT"] + got_usdt
    assert [each.amount for each in run.execution.steps] == [to_whole(paid_sun, 6), to_whole(paid_usdt, 6)]
    called = [str(sent.receipt.contract_address) for sent in chain.transactions_from(WALLET)[-2:]]
    assert [(int(line.amount), line.to) for line in reversed(lines)] == [
        (paid_sun, called[0]),
        (paid_usdt, str(router)),
    ]
    with open_site() as site:
        whole = site.call(job.load, site.service.runtime, run.plan_id)
        counted = site.call(site.service.runtime.store.runs.spent_today, whole.first.chain_id)
    assert [each.outflows for each in whole.steps] == [{"TRX": paid_sun}, {str(USDT): paid_usdt}]
    assert counted == {"TRX": paid_sun + run.execution.total_cost_sun, str(USDT): paid_usdt}
    signed = [attempt.signing.forecast.amount for attempt in whole.runs[0].run.attempts.values()]
    assert signed[0] < paid_sun and signed[1] < paid_usdt
