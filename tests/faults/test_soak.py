"""A short form of `make soak`."""

import pytest

from soak.chaos import Chaos
from soak.trial import LENDER, Trial, run_trial
from soak.workers import NAME_HEADER
from tests.support.faults import transaction_of
from tronplan.config.sandbox_accounts import account_address


@pytest.mark.timeout(600)
@pytest.mark.parametrize("workers", [1, 3], ids=["sqlite", "postgresql"])
def test_payments_under_kills_and_faults_are_each_made_once(request, tmp_path, workers):
    url = request.getfixturevalue("postgres_url") if workers > 1 else None
    trial = Trial(seed=1, payments=30, kills=4, workers=workers, database_url=url, nodes=workers, has_sweeps=False)
    result = run_trial(trial, tmp_path)
    assert result.is_sound and result.payments >= 30 and result.kills >= 4, str(result)


class OneKillAfterAPayment(Chaos):
    """Nothing else goes wrong, so the payment is sure to land."""

    def _upset_again_and_again(self):
        pass

    def _on_order(self, *_):
        pass

    def on_request(self, request, **_):
        reply = request.forward()
        is_payment = request.path.endswith("broadcasthex") and transaction_of(request).owner != account_address(LENDER)
        with self._aiming:
            if is_payment and not self._workers.kills:
                self._workers.kill(request.headers[NAME_HEADER])
        return reply


def test_sending_before_storing_is_caught_paying_twice(tmp_path):
    trial = Trial(
        1, payments=4, kills=1, workers=1, send_before_store=True, chaos=OneKillAfterAPayment, has_sweeps=False
    )
    result = run_trial(trial, tmp_path)
    assert result.findings.paid_twice and not result.is_sound, str(result)
