"""Swaps, contacts, payouts that go on past a failure, waves and the history, in Chromium."""

import csv
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.stage import HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger, swap
from tests.web.phone import badge, look, press, says
from tests.web.site import POLICY, open_site
from tronplan.config.sandbox_accounts import USDT
from tronplan.web.wording import grouped, trx


@pytest.fixture
def site(stage):
    stage.configure(f'{POLICY}[contacts]\n"Acme Ltd" = "{HOLDER}"')
    with open_site() as site:
        yield site


def test_a_swap_shows_its_way_its_limits_and_its_permit(phone, site, stage):
    routers, held_sun = site.service.runtime.names.routers, stage.chain.trx_balance(WALLET)
    plan = site.plan(
        intent(
            step("swap", from_token="TRX", to_token="USDT", amount_out="400 USDT"),
            step("approve", token_address="USDT", spender="router", amount="300 USDT"),
            swap("USDT", "USDD", "300 USDT"),
        )
    )
    buying, _, selling = site.status(plan).simulation.steps
    most, way = grouped(buying.maximum_input), f"On SunSwap V3, through {routers.universal_router} (Universal Router)"

    look(phone, plan)
    says(phone, "#leaving", f"{grouped(buying.estimated_input)} 300 USDT At most, if prices move {most} and 300 USDT")
    says(phone, "#allowances", f"{routers.permit2} (Permit2) At any later time")
    says(
        phone, "#allowances", "(Universal Router) By a permit for the swap in step 3, which lapses in minutes 300 USDT"
    )
    says(phone, "#steps", f"pays no more than {most} {way}")
    says(phone, "#steps", f"Next best: SunSwap V2 would take {grouped(buying.next_best.estimated_input)}")
    says(phone, "#steps", f"takes no less than {selling.minimum_output}")
    press(phone, "Approve and run")

    burned_sun = sum(each.burn_sun for each in site.finish(plan).execution.steps)
    look(phone, plan)
    says(phone, "#steps", f"Received 400 USDT {way}")
    says(phone, "#progress", f"Paid {trx(held_sun - stage.chain.trx_balance(WALLET) - burned_sun)} and 300 USDT")


def test_a_payout_goes_on_past_a_row_which_is_then_resumed_and_all_is_found_in_the_history(phone, site, stage):
    rows = (
        send_usdt("acme ltd", "6 USDT"),
        send_usdt(stranger(1), "60000 USDT", label="Zoë"),
        send_usdt(HOLDER, "7 USDT"),
    )
    plan = site.plan(intent(*rows, on_failure="continue"))
    phone.reload()
    phone.get_by_role("link", name=f"Send 13 USDT to {HOLDER} (Acme Ltd)").click()
    says(
        phone,
        "#failing",
        "1 step will not be sent The simulation shows it failing, so the total above is without 60,000",
    )
    says(phone, "#steps", f"Send 6 USDT to {HOLDER} (Acme Ltd) 2")
    press(phone, "Approve and run")

    says(phone, "#failing", "1 step failed, and the run went on Step 2: needs 60000 USDT")
    says(phone, "#progress", "Paid 13 USDT in 2 steps Owed 60,000 USDT in 1 step")
    phone.get_by_role("link", name="See each cause").click()
    expect(phone.locator("#steps .ordinal")).to_have_text(["2"])
    phone.get_by_role("link", name="Resume", exact=True).click()
    phone.get_by_label("Another amount, in USDT").fill("60")
    phone.get_by_label("Cap on fees for the rest").fill("20")
    press(phone, "Review the rest")
    says(phone, "#cost", "Cap on fees 20 TRX")
    press(phone, "Approve and run")
    expect(badge(phone)).to_have_text("Completed")
    look(phone, plan)
    says(phone, "#progress", "Paid 73 USDT in 3 steps")
    says(phone, "#cost", re.compile(r"^Fees\s+[\d.]+ TRX\s+Energy used"))  # The first plan's figures lack that row.
    assert stage.chain.token_balance(USDT, stranger(1)) == 60_000_000

    stage.sandbox.miss_slots(10_000)
    site.start(send_trx(HOLDER, "1 TRX"), send_trx(HOLDER, "2 TRX"))  # The withdrawals gather behind it.
    wave = [site.start(send_usdt(stranger(n), "2 USDT"), idempotency_key=f"w-{n}") for n in (2, 3)]
    stage.sandbox.miss_slots(0)
    (share,), (other_share,) = (site.finish(path).execution.orders for path in wave)
    look(phone, "/history")
    phone.get_by_role("searchbox").fill("W-2")
    press(phone, "Search")
    phone.get_by_role("link", name="See it in its run").click()
    says(phone, "#progress", "Key w-2")
    says(phone, "#cost", f"a wave with other plans. Of these fees, {trx(share.cost_sun)} is its share")
    says(phone, "main", f"share of one order of {share.amount + other_share.amount:,}")

    look(phone, "/history?search=zoë")
    says(phone, "#payments", f"60 USDT to {stranger(1)} For Zoë")
    look(phone, "/history?search=acme")
    phone.get_by_role("link", name="See the payments of the contact Acme Ltd").click()
    says(phone, "#payments", f"7 USDT to {HOLDER} (Acme Ltd)")
    with phone.expect_download() as download:
        phone.get_by_role("button", name="Download CSV").click()
    lines = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    assert [line["amount"] for line in lines] == ["2", "1", "7", "6"]
