"""Our sums for JustLend, against what its own code charged on a java-tron node."""

import pytest

from tronplan.ledger.accounts import Meter, Pool
from tronplan.market.justlend import Terms


def terms(rate):
    return Terms(rate, rate, 20_000_000, 8 * 10**13, 75 * 10**16, 0, 10**15, 0, is_first_rent=False)


def test_the_least_deposit():
    assert terms(4_305_031_248).deposit_sun(6_777_000_000, 0) == 22_520_738


@pytest.mark.parametrize(
    ("weight_trx", "rate", "rented_sun", "stake_sun", "seconds", "used", "restore_seconds", "charged_sun"),
    [
        (18_765_432_101, 4_305_031_248, 6_777_000_000, 6_777_000_000, 6, 0, 0, 175 + 87),
        (18_765_432_101, 4_305_031_248, 6_777_000_000, 6_777_000_000, 9, 64_983, 86_394, 263 + 1_889_848),
        (18_765_536_354, 4_305_185_796, 104_253_000_000, 208_506_000_000, 6, 999_849, 86_388, 2_693 + 14_539_172),
        (18_765_536_354, 4_305_185_796, 104_253_000_000, 104_253_000_000, 6, 100_000, 86_400, 2_693 + 2_909_754),
    ],
    ids=["unused", "used", "only the wallet's own stake was used", "only the return's fee limit counts"],
)
def test_the_charge(weight_trx, rate, rented_sun, stake_sun, seconds, used, restore_seconds, charged_sun):
    meter = Meter(delegated_in_sun=stake_sun, usage=used, window_millislots=restore_seconds // 3 * 1000)
    assert terms(rate).charge_sun(rented_sun, seconds, meter, Pool(180_000_000_000, weight_trx)) == charged_sun
