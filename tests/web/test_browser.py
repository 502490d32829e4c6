"""Headless Chromium on the real `tronplan serve`. One test covers a whole visit, since each start costs seconds."""

import http.server
import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support import processes
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger
from tests.web.site import PASSWORD, POLICY, open_site, sign_in
from tronplan.config.sandbox_accounts import USDT

MARKUP = '"><script>document.title="run"</script><img src=//127.0.0.1:1/x>{{7*7}}'


@pytest.fixture
def url(stage):
    stage.configure(POLICY)
    (log := stage.home / "serve.log").touch()
    server = processes.spawn(processes.command, "serve", "--port", "0", log=log)
    try:
        yield stage.chain.wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()), "the server")[0]
    finally:
        processes.kill(server)
    assert "Traceback" not in log.read_text()
    assert PASSWORD not in log.read_text()


@pytest.fixture
def agent(url):
    """It makes plans in the server's database, and runs none."""
    with open_site(engine="off") as site:
        yield site


@pytest.fixture
def other_site():
    """Serves the HTML that it is given from another port, which a browser sends our cookies from."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(self.server.markup.encode())

    def publish(markup):
        server.markup = markup
        return f"http://127.0.0.1:{server.server_port}/"

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield publish
        server.shutdown()


def test_approving_pays_once_and_rejecting_or_a_forged_form_pays_nothing(page, url, agent, stage, other_site):
    chain = stage.chain
    held, held_sun = chain.token_balance(USDT, HOLDER), chain.trx_balance(NON_HOLDER)
    rejected, forged = (agent.plan(intent(send_trx(NON_HOLDER, f"{n} TRX"))) for n in (20, 30))
    badge = page.locator("h1 + .badge")

    sign_in(page, url + rejected)
    page.get_by_role("button", name="Reject").click()
    expect(badge).to_have_text("Rejected")

    form = f'<form method="post" action="{url}{forged}/approve"><button>Win</button></form>'
    page.goto(other_site(f'{form}<iframe src="{url}{forged}"></iframe>'))
    assert page.frames[1].get_by_text("Approve and run").count() == 0
    with page.expect_response(f"{url}{forged}/approve") as answer:
        page.get_by_role("button", name="Win").click()
    assert answer.value.status == 403
    page.wait_for_url(f"{url}{forged}/approve")

    page.goto(url + forged)
    page.locator("#decision [name=form_token]").first.evaluate("field => field.value = 'guessed'")
    page.get_by_role("button", name="Approve and run").click()
    expect(page.get_by_role("heading", name="Nothing was done")).to_be_visible()

    page.goto(url)
    approved = agent.plan(intent(send_usdt(HOLDER, "120.5 USDT"), send_usdt(HOLDER, "30 USDT")))
    page.get_by_role("link", name="Send 150.5 USDT").click()  # It appears with no reload.
    expect(page.locator("#recipients")).to_contain_text(f"{HOLDER} in 2 steps 150.5 USDT", use_inner_text=True)
    second_tab = page.context.new_page()
    second_tab.goto(url + approved)
    stage.sandbox.miss_slots(10_000)
    page.get_by_role("button", name="Approve and run").click()
    expect(page.locator("#progress")).to_contain_text("0 of 2 steps completed")
    stage.sandbox.miss_slots(0)
    expect(badge).to_have_text("Completed")
    second_tab.get_by_role("button", name="Approve and run").click()
    expect(second_tab.locator("#progress")).to_contain_text("Final")

    assert page.locator(".hash").all_inner_texts() == [
        s.transaction.txid.hex() for s in chain.transactions_from(WALLET)
    ]
    assert chain.token_balance(USDT, HOLDER) == held + 150_500_000
    assert chain.trx_balance(NON_HOLDER) == held_sun
    assert agent.status(forged).status == "needs_approval"


def test_strangers_words_stay_text_and_every_page_fits_a_phone_and_asks_no_other_host(page, url, agent):
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.set_viewport_size({"width": 320, "height": 640})
    plan = agent.plan(
        intent(
            send_trx(HOLDER, "12345.678901 TRX", memo=MARKUP, reference=MARKUP),
            send_usdt(HOLDER, "1 USDT", memo="W" * 150),
            step("approve", token_address="USDT", spender=stranger(1), amount=str(2**250)),
        )
    )
    order = agent.rule(
        {
            "name": MARKUP,
            "trigger": {"type": "schedule", "cron": "0 9 * * 1"},
            "action": {"type": "execute_intent", "params": {"steps": [send_trx(HOLDER, "9 TRX", memo=MARKUP)]}},
            "constraints": {"max_total_spend": ["100 TRX"]},
        }
    )

    def check(*texts):
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, page.url
        assert page.locator("main script, main img").count() == 0
        assert page.locator("q").all_inner_texts()[: len(texts)] == list(texts)
        expect(page.locator(".banner")).to_contain_text("no real funds are involved, and its prices are made up")

    page.goto(url)
    check()
    sign_in(page, url + plan)
    check(MARKUP, MARKUP)
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    page.get_by_role("button", name="Approve and run").click()
    expect(page.locator("h1 + .badge")).to_have_text("Completed")
    check(MARKUP, MARKUP)
    for path in ("/runs", "/savings", "/wallet"):
        page.goto(url + path)
        check()
    for path in ("/", "/rules", order):
        page.goto(url + path)
        check(MARKUP)
    page.get_by_text("As its maker wrote it").click()
    check(MARKUP)

    assert f"{url}/static/live.js" in requested
    assert [address for address in requested if not address.startswith(f"{url}/")] == []
    assert complaints == []
