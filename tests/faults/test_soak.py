"""A short form of `make soak`."""

import pytest

from soak.trial import Trial, run_trial


@pytest.mark.parametrize("workers", [1, 3], ids=["sqlite", "postgresql"])
def test_payments_under_kills_and_faults_are_each_made_once(request, tmp_path, workers):
    url = request.getfixturevalue("postgres_url") if workers > 1 else None
    result = run_trial(Trial(seed=1, payments=30, kills=4, workers=workers, database_url=url), tmp_path)
    assert result.is_sound and result.payments >= 30 and result.kills >= 4, str(result)


def test_sending_before_storing_is_caught_paying_twice(tmp_path):
    """A kill does no harm if it follows a delegation, or a payment that is then lost, so there are several tries."""
    for seed in range(1, 7):
        (folder := tmp_path / str(seed)).mkdir()
        result = run_trial(Trial(seed=seed, payments=4, kills=1, workers=1, send_before_store=True), folder)
        if result.findings.paid_twice:
            break
    assert result.findings.paid_twice and not result.is_sound, str(result)
