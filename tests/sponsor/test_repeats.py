"""A payment is the same payment whoever sponsors it."""

import pytest

from tests.support.deposits import deposit_address
from tests.support.sponsored import TRX, deposit, held_sun, sent_from, use_phrase
from tests.support.stage import HOLDER, intent, send_trx
from tronplan.errors import Error, InputError


def test_another_sponsor_or_none_does_not_get_a_payment_past_the_checks_for_repeats(stage):
    use_phrase(stage, count=3)
    deposit(stage.chain, sun=dict.fromkeys(range(3), 50 * TRX))
    payment, later = (send_trx(HOLDER, amount, reference="invoice 1") for amount in ("5 TRX", "6 TRX"))
    with stage.client() as client:
        first = client.execute(intent(sent_from(0, payment), idempotency_key="one"))
        for twin in (intent(payment) | {"from": "deposits/0"}, intent(sent_from(0, payment)) | {"from": "deposits/1"}):
            with pytest.raises(Error, match=f"The same steps ran .* {first.plan_id}"):
                client.execute(twin)
            assert client.execute(twin | {"idempotency_key": "one"}).plan_id == first.plan_id

        def repeats(document):
            return "REPEATED_REFERENCE" in {hazard.code for hazard in client.simulate(document).simulation.hazards}

        assert repeats(intent(later) | {"from": "deposits/0"})
        assert repeats(intent(sent_from(0, later)) | {"from": "deposits/1"})
        assert repeats(intent(sent_from(2, later)))
        assert not repeats(intent(sent_from(2, later)) | {"from": "deposits/1"})
        assert client.execute(intent(sent_from(2, payment))).status == "all_steps_completed"

        with pytest.raises(InputError, match="paid from one wallet"):
            client.simulate(intent(sent_from(0, later) | {"row": 2}))
    assert (held_sun(stage.chain, indexes=[0]), len(stage.chain.transactions_from(deposit_address(0)))) == (45 * TRX, 1)


def test_a_forged_address_is_known_by_what_the_sender_has_paid_whoever_sponsors_it(stage):
    genuine, forged = "TBULCMt3dcGhzHxLjasDKzbA8bnfazDQA4", "TBULCMt3dk5oHzR34FocKPZBrYSMm8DQA4"
    use_phrase(stage, count=2)
    deposit(stage.chain, sun=dict.fromkeys(range(2), 50 * TRX))
    payment, other = send_trx(forged, "5 TRX"), {"from": "deposits/1"}
    with stage.client() as client:
        client.execute(intent(sent_from(0, send_trx(genuine, "5 TRX"))))
        documents = (
            intent(payment) | {"from": "deposits/0"},
            intent(sent_from(0, payment)) | other,
            intent(payment) | other,
        )
        found = [[hazard.code for hazard in client.simulate(each).simulation.hazards] for each in documents]
    assert found == [["LOOKALIKE_ADDRESS"], ["LOOKALIKE_ADDRESS"], []]
