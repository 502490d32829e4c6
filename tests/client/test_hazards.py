"""What is legal and usually a mistake is named, and waits for a person if the policy says so."""

import random

import pytest

import tronplan
from tests.support.clock import later
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step, swap
from tests.web.site import PASSWORD, POLICY, open_site, words
from tronplan.config.sandbox_accounts import ROUTER, USDT, VAULT, WTRX
from tronplan.tron.address import Address
from tronplan.tron.lookalike import lookalikes

GENUINE, FORGED = "TBULCMt3dcGhzHxLjasDKzbA8bnfazDQA4", "TBULCMt3dk5oHzR34FocKPZBrYSMm8DQA4"
ON_HAZARD = "[policy]\napproval_on_hazard = true\n"


def hazards(client, *steps, **options):
    simulation = client.simulate(intent(*steps, **options)).simulation
    assert all(hazard.message in simulation.warnings for hazard in simulation.hazards)
    return [(hazard.code, hazard.step) for hazard in simulation.hazards]


def test_each_hazard_of_a_simulation_is_named_at_its_step(client):
    assert hazards(client, send_trx(HOLDER, "5 TRX"), send_usdt(NON_HOLDER, "50 USDT")) == []
    to_contracts = (
        send_trx(WTRX, "500 TRX"),
        send_trx(VAULT, "5 TRX"),
        send_usdt(ROUTER, "50 USDT"),
        send_usdt(USDT, "50 USDT"),
    )
    assert hazards(client, *to_contracts) == [("RECIPIENT_IS_CONTRACT", number) for number in (1, 2, 3, 4)]
    assert hazards(client, send_usdt(WALLET, "50 USDT")) == [("RECIPIENT_IS_SENDER", 1)]
    both = [send_usdt(GENUINE, "50 USDT"), send_usdt(FORGED, "80 USDT")]
    assert hazards(client, *both) == [("LOOKALIKE_ADDRESS", 1), ("LOOKALIKE_ADDRESS", 2)]
    invoices = [send_usdt(HOLDER, "50 USDT", reference=text) for text in ("INV-1", "INV-2", "inv-1 ")]
    assert hazards(client, *invoices) == [("REPEATED_REFERENCE", 3)]
    deposit = step("call_contract", contract_address="WTRX", function_selector="deposit()", call_value="5 TRX")
    assert hazards(client, deposit, swap("TRX", "USDT", "100 TRX")) == []


@pytest.mark.parametrize("other_steps", [0, 30])
def test_an_amount_below_its_fee_is_given_in_both_readings(client, other_steps):
    plan = client.simulate(intent(send_usdt(HOLDER, 25), *[send_trx(HOLDER, "5 TRX")] * other_steps))
    (hazard,) = plan.simulation.hazards
    assert hazard.code == "AMOUNT_BELOW_FEE" and "0.000025 USDT" in hazard.message and '"25 USDT"' in hazard.message


def test_a_lookalike_of_a_past_payee_or_a_configured_address_is_named(stage, client):
    assert hazards(client, send_trx(FORGED, "5 TRX")) == []
    client.execute(intent(send_trx(GENUINE, "5 TRX")))
    assert hazards(client, send_trx(GENUINE, "6 TRX")) == []
    allowance = step("approve", token_address="USDT", spender=FORGED, amount="5 USDT")
    assert hazards(client, send_trx(FORGED, "5 TRX"), allowance) == [("LOOKALIKE_ADDRESS", 1), ("LOOKALIKE_ADDRESS", 2)]
    call = {"function_selector": "approve(address,uint256)", "parameters": [FORGED, 5_000_000]}
    assert hazards(client, step("call_contract", contract_address="USDT", **call)) == [("LOOKALIKE_ADDRESS", 1)]
    stage.use_account(1)
    stage.configure(f'[wallets.cold]\naddress = "{GENUINE}"')
    with stage.client() as other:
        assert "of the configuration" in other.simulate(intent(send_trx(FORGED, "5 TRX"))).simulation.hazards[0].message


def test_ten_thousand_random_payees_raise_no_alarm_and_hide_no_forgery():
    chance = random.Random(1)
    payees = [str(Address.from_word(chance.getrandbits(160))) for _ in range(10_000)]
    assert lookalikes(payees, ()) == {}
    same_ends = payees[0][:4] + payees[1][4:-4] + payees[0][-4:]
    other_case = payees[2][:5] + payees[3][5:-4] + payees[2][-4:].swapcase()
    found = lookalikes([*payees, same_ends, other_case], ())
    assert found == {payees[0]: same_ends, same_ends: payees[0], payees[2]: other_case, other_case: payees[2]}


def test_a_reference_is_a_repeat_once_it_is_paid_and_not_if_its_payment_never_was(stage, client):
    paid = client.execute(intent(send_trx(HOLDER, "5 TRX", reference="INV-7")))
    plan = client.simulate(intent(send_usdt(HOLDER, "50 USDT", reference="INV-7"), idempotency_key="new"))
    (hazard,) = plan.simulation.hazards
    assert hazard.code == "REPEATED_REFERENCE" and paid.plan_id in hazard.message
    assert hazards(client, send_usdt(HOLDER, "50 USDT", reference="INV-7"), again=True) == []
    most = stage.chain.trx_balance(WALLET) * 2 // 3
    plans = [client.simulate(intent(step("transfer_trx", to=HOLDER, amount_sun=most, reference=name))) for name in "AB"]
    assert [client.execute(plan.plan_id, again=True).status for plan in plans] == ["all_steps_completed", "failed"]
    assert hazards(client, send_trx(HOLDER, "6 TRX", reference="B")) == []


def test_the_same_steps_are_a_repeat_for_a_day_unless_they_are_meant_to_be(stage, client, monkeypatch):
    payment = send_trx(HOLDER, "5 TRX")
    earlier = client.simulate(intent(payment))
    assert hazards(client, payment) == []
    client.execute(intent(payment))
    assert [hazard.code for hazard in client.status(earlier.plan_id).simulation.hazards] == ["REPEATED_PLAN"]
    assert hazards(client, payment, again=True) == hazards(client, payment, idempotency_key="next") == []
    later(monkeypatch, 23 * 60)
    assert hazards(client, payment) == [("REPEATED_PLAN", None)]
    later(monkeypatch, 25 * 60)
    assert hazards(client, payment) == []


def test_with_approval_on_hazard_such_a_plan_waits_and_others_run(stage):
    stage.configure(ON_HAZARD)
    with stage.client() as client:
        lost = client.execute(intent(send_trx(WTRX, "500 TRX")))
        assert (lost.status, lost.error) == (
            "needs_approval",
            "APPROVAL_REQUIRED",
        ) and "RECIPIENT_IS_CONTRACT" in lost.message
        first, second = (client.simulate(intent(send_trx(HOLDER, f"{n} TRX", reference="INV-1"))) for n in (5, 6))
        assert second.status == "ready_to_execute" and client.execute(first.plan_id).status == "all_steps_completed"
        assert client.status(second.plan_id).status == client.execute(second.plan_id).status == "needs_approval"
    assert len(stage.chain.transactions_from(WALLET)) == 1


def test_an_approval_does_not_cover_a_repeat_that_the_person_did_not_see(stage, monkeypatch):
    stage.set_environment(TRONPLAN_WEB_PASSWORD=PASSWORD)
    stage.configure(POLICY)
    with open_site() as site:
        operator = site.operator()
        first, second = (site.plan(intent(send_trx(HOLDER, "50 TRX"))) for _ in range(2))
        old_tab = operator.get(second)
        assert "The same steps wait for approval" in words(old_tab) and "wait for approval" in words(
            operator.get(first)
        )
        operator.press(operator.get(first), "Approve and run")
        assert site.finish(first).status == "all_steps_completed"
        later(monkeypatch, 11)
        refusal = operator.press(old_tab, "Approve and run")
        assert refusal.status_code == 409 and "ran in the last 24 hours" in words(refusal)
        assert site.status(second).status == "needs_approval" and len(stage.chain.transactions_from(WALLET)) == 1
        assert operator.press(operator.get(second), "Approve and run").status_code == 200
        assert isinstance(site.status(second), tronplan.ExecutionResult)
