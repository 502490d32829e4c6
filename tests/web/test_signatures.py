"""Export, import and who has signed, in a browser."""

import json

import pytest

from tests.support.stage import HOLDER, send_trx, send_usdt
from tests.support.treasury import ALICE, BOB, OUTSIDER, TREASURY, make_treasury, signed_by
from tests.web.phone import badge, look, press, says
from tests.web.site import open_site
from tronplan.config.sandbox_accounts import account_address
from tronplan.tron import portable


@pytest.fixture
def site(stage):
    make_treasury(stage, signers=[], tables=f'[contacts]\nAlice = "{account_address(ALICE)}"')
    with open_site() as site:
        yield site


def export(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Export", exact=True).click()
    return json.loads(download.value.path().read_text())


def upload(page, transactions, **options):
    content = (portable.write(transactions, **options) + " " * 40_000).encode("utf-16")  # Larger than any other form.
    page.get_by_label("Signed files").set_input_files({"name": "a.json", "mimeType": "text/plain", "buffer": content})
    press(page, "Import")


def test_a_run_is_exported_signed_and_imported_and_a_cancelled_one_stays_in_view(stage, site, phone):
    run = site.start(send_usdt(HOLDER, "7 USDT"), send_trx(HOLDER, "2 TRX"))
    look(phone, "/")
    phone.locator("#unsigned a.cover").click()
    says(phone, "#signatures", "0 of 2")
    file = export(phone)
    look(phone, run)
    upload(phone, signed_by(file, OUTSIDER))
    says(phone, "main", "not a key of this permission")
    look(phone, run)
    upload(phone, signed_by(file, ALICE))
    says(phone, "#signatures", f"1 of 2 {account_address(ALICE)} (Alice) Signed")
    look(phone)
    assert len(stage.sandbox.transactions(TREASURY)) == 1
    upload(phone, signed_by(file, BOB), as_hex=True)
    assert site.finish(run).status == "all_steps_completed"
    sent = [each.transaction.txid.hex() for each in stage.sandbox.transactions(TREASURY)[1:]]
    assert sent == [each["txID"] for each in file["transactions"]]

    look(phone, other := site.start(send_trx(HOLDER, "3 TRX")))
    export(phone)
    look(phone, other)
    phone.get_by_text("Stop this run").click()
    says(phone, "#decision", "stay valid until")
    press(phone, "Yes, stop it")
    says(phone, ".notice.warn", f"stay valid until {site.status(other).signatures.valid_until:%Y-%m-%d %H:%M:%S}")
    assert badge(phone).inner_text() == "Stopped" and not phone.get_by_role("button", name="Export").count()
    look(phone, "/")
    says(phone, "#still-valid", "3 TRX")
    assert not phone.locator("#stopped").count()
