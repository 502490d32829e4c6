import re

from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger, swap
from tests.web.site import POLICY, buttons, form_token, open_site, words
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import USDT
from tronplan.plans import creation
from tronplan.tron.amounts import to_base_units

PAYMENT = intent(send_trx(HOLDER, "10 TRX"))


def test_the_review_shows_the_effects_however_the_steps_spell_them(site):
    hidden = [{"type": "address", "value": str(NON_HOLDER)}, {"type": "uint256", "value": "700000000"}]
    plan = site.plan(
        intent(
            swap("TRX", "USDT", "1500.5 TRX"),
            send_usdt(HOLDER, "20 USDT"),
            send_usdt(HOLDER, "0.000001 USDT"),
            step(
                "call_contract", contract_address=USDT, function_selector="transfer(address,uint256)", parameters=hidden
            ),
            step("approve", token_address="USDT", spender=stranger(1), amount="unlimited"),
            step("buy_resource", resource_type="energy", amount=65_000, target_address=HOLDER),
            send_usdt(HOLDER, "all"),
            dry_run=True,
        )
    )
    simulation, page = site.status(plan).simulation, site.operator().get(plan)
    bought = simulation.steps[0].estimated_output
    held = 1_000_000_000 + to_base_units(bought.removesuffix(" USDT"), 6)

    def usdt(units):
        return f"{units // 10**6:,}.{units % 10**6:06d}".rstrip("0") + " USDT"

    assert words(page, "leaving") == (
        f"Leaves the wallet 1,500.5 TRX {usdt(held)} Comes back {bought} "
        f"Plus fees {simulation.total_cost_trx} TRX From {WALLET}"
    )
    assert words(page, "recipients") == (
        f"Goes to 2 recipients {HOLDER} in 3 steps {usdt(held - 700_000_000)} "
        f"{NON_HOLDER} 700 USDT {HOLDER} 65,000 energy"
    )
    assert f"{stranger(1)} At any later time, until it is used or taken away Unlimited USDT" in words(
        page, "allowances"
    )
    assert f"a9059cbb{NON_HOLDER.word:064x}{700_000_000:064x}" in words(page, "steps")
    assert f"Fees {simulation.total_cost_trx} TRX By burning TRX {simulation.burn_only_cost_trx} TRX" in words(
        page, "cost"
    )
    assert f"at worst {simulation.worst_case_cost_trx} TRX" in words(page, "cost")
    assert f"at {site.status(plan).expires_at:%Y-%m-%d %H:%M} UTC" in words(page, "decision")
    for warning in ("take all of this token", "only for a dry run", "up to 10 % above", "no real funds"):
        assert warning in words(page)


def test_a_long_plan_is_paged_with_its_totals_and_its_largest_payment_first(site):
    payments = [send_trx(stranger(n), "1 TRX") for n in range(119)] + [send_trx(stranger(119), "5000 TRX")]
    plan, operator = site.plan(intent(*payments)), site.operator()

    first = operator.get(plan)
    assert "5,119 TRX" in words(first, "leaving")
    assert words(first, "recipients").startswith(f"Goes to 120 recipients {stranger(119)} 5,000 TRX")
    assert 'href="?steps=2#steps"' in first.text
    pages = [operator.get(plan, params={"steps": n, "recipients": n}) for n in (1, 2, 3)]
    for section, order in (("steps", range(120)), ("recipients", [119, *range(119)])):
        shown = [re.findall(r"T\w{33}", words(page, section)) for page in pages]
        assert [len(addresses) for addresses in shown] == [50, 50, 20]
        assert [address for addresses in shown for address in addresses] == [str(stranger(n)) for n in order]
    assert "Past the end of 120" in words(operator.get(plan, params={"steps": 4}))


def test_a_bad_address_of_a_page_is_explained(site):
    operator = site.operator()

    for path, status_code, cause in [
        ("/plans/plan_0", 404, "There is no plan 'plan_0'"),
        ("/plans/%3Cb%3E%00", 404, "There is no plan '<b>"),
        ("/rules/order_0", 404, "order_0"),
        ("/runs?runs=0", 400, "'0' is not a page number"),
        ("/runs?runs=" + "9" * 30, 400, "is not a page number"),
        ("/runs?show=%3Cb%3E", 400, "There is no list '<b>'"),
        ("/runs/", 404, "Not Found"),
    ]:
        page = operator.get(path)
        assert (page.status_code, cause in words(page)) == (status_code, True), path


def test_approval_covers_one_plan_and_its_twin_is_not_paid_again(stage):
    stage.configure(POLICY)
    file = stage.home / "config.toml"
    file.write_text(
        file.read_text().replace("\nrouter =", '\nexplorer = "https://explorer.invalid/#/transaction/"\nrouter =')
    )
    with open_site() as site:
        plan, twin, operator = site.plan(PAYMENT), site.plan(PAYMENT), site.operator()
        old_tab = operator.get(twin)

        assert operator.press(operator.get(plan), "Approve and run").url.path == plan
        site.finish(plan)
        refusal = operator.press(old_tab, "Approve and run")

        assert refusal.status_code == 409
        assert f'href="{plan}"' in refusal.text
        assert "The same steps have just run" in words(operator.get(twin))
        assert list(buttons(operator.get(twin))) == ["Sign out", "Reject"]
        assert "`" not in words(refusal) + words(operator.get(twin))
        (sent,) = stage.chain.transactions_from(WALLET)
        assert f'href="https://explorer.invalid/#/transaction/{sent.transaction.txid.hex()}"' in operator.get(plan).text
        assert twin in operator.get("/").text
        assert re.findall(r"/plans/\w+", operator.get("/runs?show=completed").text) == [plan]
        assert "There are no such runs" in words(operator.get("/runs?show=stopped"))


def test_approval_does_not_lift_a_limit_that_is_set_meanwhile(site, stage):
    plan = site.plan(PAYMENT)
    stage.configure(POLICY + 'max_per_day = ["7 TRX"]')
    with open_site() as stricter:
        operator = stricter.operator()
        page = operator.get(plan)

        refusal = operator.post(f"{plan}/approve", data={"form_token": form_token(page)})

    assert refusal.status_code == 409
    assert "the limit for a day is 7 TRX" in words(refusal)
    assert "the limit for a day is 7 TRX" in words(page)
    assert site.status(plan).status == "needs_approval"


def test_a_plan_that_expired_failed_or_was_rejected_cannot_be_approved(site, stage, monkeypatch):
    operator, rejected, failed = site.operator(), site.plan(PAYMENT), site.plan(intent(send_usdt(HOLDER, "9999 USDT")))
    monkeypatch.setattr(creation, "APPROVAL_LIFE_MS", 0)
    expired = site.plan(PAYMENT)
    assert "Nothing was sent or spent" in words(operator.press(operator.get(rejected), "Reject"))

    for plan, state in ((expired, "Expired"), (failed, "Simulation failed"), (rejected, "Rejected")):
        page = operator.get(plan)
        assert state in words(page)
        assert list(buttons(page)) == ["Sign out"]
        operator.post(f"{plan}/approve", data={"form_token": form_token(page)})
        assert state in words(operator.get(plan))
    assert "Nothing is waiting" in words(operator.get("/"))
    assert stage.chain.transactions_from(WALLET) == []


def test_a_read_only_server_shows_a_plan_and_changes_nothing(site, stage):
    plan = site.plan(PAYMENT)  # This one has the key, and would run whatever got queued.
    with open_site(read_only=True) as viewer:
        operator = viewer.operator()
        page = operator.get(plan)

        assert "read-only, so nothing can be approved" in words(page, "decision")
        assert list(buttons(page)) == ["Sign out"]
        for action in ("approve", "cancel"):
            refusal = operator.post(f"{plan}/{action}", data={"form_token": form_token(page)})
            assert (refusal.status_code, "This server is read-only" in words(refusal)) == (403, True)
    assert site.status(plan).status == "needs_approval"
    assert stage.chain.transactions_from(WALLET) == []


def test_another_networks_plan_is_not_shown_under_this_ones_banner(site):
    plan = site.plan(PAYMENT)
    with open_site(load_config().on_network("sandbox"), engine="off") as other:
        operator = other.operator()

        assert "belongs to local-sandbox, not to sandbox" in words(operator.get(plan))
        assert "Nothing is waiting" in words(operator.get("/"))
