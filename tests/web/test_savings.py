import re
from datetime import UTC, date, datetime, timedelta

from tests.support.stage import HOLDER, WALLET, intent, send_usdt, step
from tests.web.site import POLICY, open_site, words
from tronplan.model.results import PricePoint
from tronplan.tron.amounts import trx_text
from tronplan.web.charts import price_chart, savings_chart

NOW = datetime(2030, 1, 2, tzinfo=UTC)


def test_money_saved_counts_only_completed_runs_that_have_a_cost_of_burning(stage, postgres_url):
    stage.configure(POLICY, top=f'database_url = "{postgres_url}"')
    with open_site() as site:
        operator = site.operator()
        assert "0 TRX No run has completed" in words(operator.get("/savings"), "saved")
        payment, rejected, waiting = (site.plan(intent(send_usdt(HOLDER, f"{n} USDT"))) for n in (10, 11, 12))
        purchase = site.plan(intent(step("buy_resource", resource_type="energy", amount=400_000)))
        burn_only_sun = site.status(payment).simulation.burn_only_cost_sun
        operator.press(operator.get(rejected), "Reject")
        costs_sun = []
        for plan in (payment, purchase):
            operator.press(operator.get(plan), "Approve and run")
            costs_sun.append(site.finish(plan).execution.total_cost_sun)

        page = operator.get("/savings")
        assert re.findall(r"/plans/\w+", operator.get("/").text) == [waiting, purchase, payment, rejected]

    saved = trx_text(burn_only_sun - costs_sun[0])
    assert burn_only_sun > costs_sun[0] > 0
    assert f"{saved} 1 completed run cost {trx_text(costs_sun[0])}" in words(page, "saved")
    assert f"Not counted: {trx_text(costs_sun[1])} for 1 run" in words(page, "saved")
    assert re.findall(r"<rect.*?<title>[\d-]+: (.*?)</title>", page.text) == [saved]
    assert len(stage.chain.transactions_from(WALLET)) == 1


def test_prices_are_those_of_the_providers_and_are_marked_as_made_up(site, stage):
    stage.sandbox.set_provider("sandbox-bulk", "energy", price_sun=21)

    text = words(site.operator().get("/savings"), "prices")

    assert text.startswith("Energy prices made up")
    assert "Total sandbox-bulk 21 1.365 TRX" in text
    assert text.endswith("Burning TRX 100 6.5 TRX")


def test_a_price_line_stands_at_its_value_and_does_not_cross_a_gap():
    seen = [(20, 50), (18, 25), (0, 75)]
    points = [PricePoint(at=NOW - timedelta(hours=ago), provider="a", price_sun=price) for ago, price in seen]

    chart = price_chart(points, 100, NOW)

    assert {label: y for y, label in chart.y_ticks} == {"0": 100, "50": 66.67, "100": 33.33, "150": 0}
    assert chart.burn_y == 33.33
    assert [line.path for line in chart.lines] == ["M0 66.67h0H10V83.33M100 50h0"]
    assert [label for _, label in chart.x_ticks] == ["04:00", "14:00", "00:00"]


def test_a_loss_hangs_below_the_zero_line():
    chart = savings_chart({date(2030, 1, 1): 15_000_000, date(2030, 1, 2): 0, date(2030, 1, 3): -5_000_000})

    assert [label for _, label in chart.y_ticks] == ["-5", "0", "5", "10", "15", "20"]
    assert [(bar.day.day, bar.y, bar.height) for bar in chart.bars] == [(1, 20, 60), (3, 80, 20)]
