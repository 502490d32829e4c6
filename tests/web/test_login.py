import pytest

from tests.support.stage import HOLDER, WALLET, intent, send_trx
from tests.web.site import API_TOKEN, PASSWORD, POLICY, form_token, open_site, words
from tronplan.errors import ConfigError
from tronplan.model.clock import now_ms
from tronplan.web import login

PAYMENT = intent(send_trx(HOLDER, "10 TRX"))
PAGES = ["/", "/runs", "/rules", "/rules/order_0", "/savings", "/wallet"]
RULE_FORMS = [f"/rules/order_0/{action}" for action in ("approve", "pause", "resume", "cancel")]


def assert_untouched(site, stage, plan):
    assert site.status(plan).status == "needs_approval"
    assert stage.chain.transactions_from(WALLET) == []


def test_without_a_password_it_shows_no_record_and_says_how_to_switch_it_on(stage):
    stage.configure(POLICY)
    stage.set_environment(TRONPLAN_WEB_PASSWORD="")
    with open_site() as site:
        plan, visitor = site.plan(PAYMENT), site.visitor()

        for path in [*PAGES, plan, "/login"]:
            text = words(visitor.get(path))
            assert "Set TRONPLAN_WEB_PASSWORD" in text
            assert str(HOLDER) not in text
        for path in ("/login", f"{plan}/approve"):
            assert visitor.post(path, data={"password": ""}).status_code == 403
        assert_untouched(site, stage, plan)


@pytest.mark.parametrize(
    ("password", "cause"),
    [(API_TOKEN, "equals TRONPLAN_API_TOKEN"), (f"{API_TOKEN}\n", "equals TRONPLAN_API_TOKEN"), ("hunter2", "than 12")],
)
def test_a_password_that_cannot_protect_the_page_is_refused_without_being_printed(monkeypatch, password, cause):
    monkeypatch.setenv("TRONPLAN_WEB_PASSWORD", password)

    with pytest.raises(ConfigError, match=cause) as caught, open_site(engine="off"):
        pass

    assert password.strip() not in str(caught.value.as_json())


def test_the_agents_token_opens_nothing_and_approves_nothing(site, stage):
    plan, agent = site.plan(PAYMENT), site.visitor()
    agent.headers["authorization"] = f"Bearer {API_TOKEN}"
    agent.cookies["tronplan_session"] = API_TOKEN

    assert agent.sign_in(API_TOKEN).status_code == 403
    for path in [*PAGES, plan]:
        page = agent.get(path)
        assert page.url.path == "/login"
        assert str(HOLDER) not in page.text
    for path in [f"{plan}/approve", f"{plan}/cancel", *RULE_FORMS]:
        assert agent.post(path, data={"form_token": form_token(page)}).status_code == 403
    assert_untouched(site, stage, plan)


def test_a_form_needs_the_token_of_its_own_session_and_our_own_origin(site, stage):
    plan, operator = site.plan(PAYMENT), site.operator()
    token, others = form_token(operator.get(plan)), form_token(site.operator().get(plan))
    forgeries = [
        {},
        {"data": {"form_token": ""}},
        {"data": {"form_token": "é"}},
        {"data": {"form_token": others}},
        {"data": {"form_token": operator.cookies["tronplan_login"]}},
        {"params": {"form_token": token}},
        {"data": {"form_token": token}, "headers": {"sec-fetch-site": "same-site"}},
    ]

    for path in [f"{plan}/approve", f"{plan}/cancel", *RULE_FORMS, "/logout"]:
        assert [operator.post(path, **forgery).status_code for forgery in forgeries] == [403] * len(forgeries)
        assert operator.get(path, params={"form_token": token}).status_code == 405
    assert site.visitor().post("/login", data={"password": PASSWORD}).status_code == 403
    assert_untouched(site, stage, plan)


def test_wrong_passwords_are_limited_for_each_address_and_for_all(site):
    operator, guesser = site.operator(), site.visitor("127.0.0.2")

    assert [guesser.sign_in("wrong").status_code for _ in range(6)] == [403] * 5 + [429]
    refusal = guesser.sign_in(PASSWORD)
    assert refusal.status_code == 429
    assert 0 < int(refusal.headers["retry-after"]) <= 300
    assert guesser.get("/").url.path == "/login"
    assert site.visitor("127.0.0.3").sign_in().status_code == 303

    assert {site.visitor(f"127.0.1.{n}").sign_in("wrong").status_code for n in range(45)} == {403}
    assert site.visitor("127.0.0.4").sign_in().status_code == 429
    assert operator.get("/").url.path == "/"


def test_cookies_are_hidden_from_scripts_and_other_sites_and_secure_behind_https(site):
    def flags(response):
        return set(response.headers["set-cookie"].lower().split("; "))

    plain = flags(site.visitor().sign_in())

    assert {"httponly", "samesite=lax", "max-age=28800"} <= plain
    assert "secure" not in plain
    assert "secure" in flags(site.visitor(url="https://localhost").sign_in())
    assert "secure" in flags(site.visitor().sign_in(headers={"x-forwarded-proto": "https"}))


def test_a_session_ends_on_the_server_at_sign_out_and_after_eight_hours(site, stage, monkeypatch):
    plan, leaver, stayer, copy = site.plan(PAYMENT), site.operator(), site.operator(), site.visitor()
    copy.cookies.update(leaver.cookies)
    copied_page, open_page = copy.get(plan), stayer.get(plan)

    leaver.press(leaver.get("/"), "Sign out")
    assert copy.press(copied_page, "Approve and run").status_code == 403
    assert stayer.get("/").url.path == "/"

    monkeypatch.setattr(login, "now_ms", lambda: now_ms() + 8 * 3_600_000)
    refusal = stayer.press(open_page, "Approve and run")
    assert "Nothing was done" in words(refusal)
    assert f'name="next" value="{plan}"' in refusal.text
    assert_untouched(site, stage, plan)


def test_signing_in_leads_only_to_our_own_pages(site):
    elsewhere = [
        "//a.invalid",
        "https://a.invalid/runs",
        "/\\a.invalid",
        "/runs/../..//a.invalid",
        "/runs\n",
        "/logout",
    ]

    assert site.visitor().sign_in(next="/plans/plan_0a").headers["location"] == "/plans/plan_0a"
    for target in elsewhere:
        visitor = site.visitor()
        assert visitor.sign_in(next=target).headers["location"] == "/"
        assert visitor.get("/login", params={"next": target}, follow_redirects=False).headers["location"] == "/"


def test_every_response_forbids_framing_other_hosts_and_caching(site):
    for visitor in (site.visitor(), site.operator()):
        for path in ("/", "/login", "/nowhere", "/plans/plan_0", "/static/page.css"):
            headers = visitor.get(path, follow_redirects=False).headers
            directives = dict(part.split(" ", 1) for part in headers["content-security-policy"].split("; "))
            assert directives["default-src"] == directives["frame-ancestors"] == "'none'"
            assert set(directives.values()) == {"'none'", "'self'"}
            assert headers["cache-control"] == "no-store"


def test_a_form_that_is_too_large_or_malformed_is_refused(site):
    visitor = site.visitor()

    assert visitor.sign_in("x" * 40_000).status_code == 413
    assert visitor.post("/login", files={"password": ("a.txt", b"x")}).status_code == 400
    assert visitor.post("/login", content=b"x", headers={"content-type": "multipart/form-data"}).status_code == 400
    assert visitor.sign_in("pässword\0").status_code == 403
