"""Mainnet is known by its chain id, whatever the configuration calls it. Here a proxy gives the sandbox that id."""

import pytest

import tronplan
from tests.support.proxy import Proxy, rewrite
from tests.support.sandbox import address_of
from tests.support.stage import HOLDER, intent, send_trx
from tronplan.config.sandbox_accounts import MARKET_MAKER, account_key
from tronplan.tron.crypto import sha256

MAINNET_GENESIS_ID = "00000000000000001ebf88508a03865c71d452e25f4d51194196a1d22b6653dc"
OWN_KEY = sha256(b"a key that the sandbox does not publish")
PAYMENT = intent(send_trx(HOLDER, "1 TRX"), auto_execute=True)


@pytest.fixture
def proxy(stage):
    with Proxy(stage.url) as proxy:
        proxy.on(
            "/getblock",
            rewrite(lambda block: block | {"blockID": MAINNET_GENESIS_ID}),
            when=lambda request: request.json.get("id_or_num") == "0",
        )
        stage.configure(url=proxy.url)
        yield proxy


@pytest.fixture
def own_wallet(stage):
    stage.chain.pay(account_key(MARKET_MAKER), address_of(OWN_KEY), 100 * 10**6)
    stage.set_environment(TRON_PRIVATE_KEY=OWN_KEY.hex())


def test_a_public_key_of_the_sandbox_is_refused(stage, proxy):
    with stage.client() as client, pytest.raises(tronplan.Error, match="public key of the sandbox"):
        client.execute(PAYMENT)
    assert not proxy.seen("broadcasthex")


@pytest.mark.parametrize("policy", ["", "[policy]"], ids=["no policy", "an empty policy"])
def test_with_no_policy_every_plan_needs_a_person(stage, proxy, own_wallet, policy):
    stage.configure(policy, url=proxy.url)
    with stage.client() as client:
        plan = client.execute(PAYMENT)
        assert plan.status == client.execute(plan.plan_id).status == "needs_approval"
    assert not proxy.seen("broadcasthex")


def test_below_a_policys_limits_a_plan_runs_alone(stage, proxy, own_wallet):
    stage.configure('[policy]\napproval_above = ["5 TRX"]', url=proxy.url)
    with stage.client() as client:
        assert client.execute(PAYMENT).status == "all_steps_completed"
        assert client.execute(intent(send_trx(HOLDER, "6 TRX"))).status == "needs_approval"
    assert len(stage.chain.transactions_from(address_of(OWN_KEY))) == 1
