"""The library as programs use it, and the configuration as people write it."""

import asyncio

import pytest

import tronplan
from tests.support.stage import HOLDER, NON_HOLDER, intent, send_trx, send_usdt
from tronplan.config.sandbox_accounts import USDT, account_key


def test_the_public_names_are_few_and_all_there():
    assert tronplan.__all__ == [
        "AsyncClient",
        "Client",
        "Error",
        "ExecutionResult",
        "Prices",
        "Signer",
        "SimulationResult",
    ]
    assert all(isinstance(getattr(tronplan, name), type) for name in tronplan.__all__)


def test_with_no_configuration_the_sandbox_is_embedded_and_lasts():
    with tronplan.Client() as client:
        run = client.execute(intent(send_usdt(HOLDER, "all")))
    assert (run.status, run.network) == ("all_steps_completed", "sandbox") and "no real funds" in run.note
    with tronplan.Client() as client:
        assert client.status(run.plan_id).execution.steps[0].tx_hash == run.execution.steps[0].tx_hash
        assert client.simulate(intent(send_usdt(HOLDER, 1))).error == "INSUFFICIENT_BALANCE"


def test_the_async_client_serves_one_loop_after_another(stage):
    async def pay(amount):
        async with tronplan.AsyncClient() as client:
            plan = await client.simulate(intent(send_usdt(NON_HOLDER, amount)))
            prices = await client.prices()
            return (await client.execute(plan.plan_id)).status, prices.best.provider

    assert {asyncio.run(pay(amount)) for amount in (1, 2)} == {("all_steps_completed", "sandbox-cheap")}
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 3


def test_the_plain_client_works_inside_a_running_loop_as_in_a_notebook(stage):
    async def cell():
        with tronplan.Client() as client:
            return client.execute(intent(send_usdt(NON_HOLDER, 7))).status

    assert asyncio.run(cell()) == "all_steps_completed" and stage.chain.token_balance(USDT, NON_HOLDER) == 7


def test_closing_a_client_sees_the_runs_it_did_not_wait_for_to_their_end(stage):
    with tronplan.Client() as client:
        run = client.execute(intent(send_usdt(NON_HOLDER, 1), send_usdt(NON_HOLDER, 2)), wait=False)
        assert run.status in ("queued", "running")
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 3


def test_an_unreachable_node_is_an_error_that_may_be_retried(stage):
    config = {"network": "gone", "networks": {"gone": {"full_node": f"{stage.url}/nothing"}}}
    with tronplan.Client(config) as client, pytest.raises(tronplan.Error) as raised:
        client.simulate(intent(send_trx(HOLDER, "1 TRX")))
    assert (raised.value.error, raised.value.retryable) == ("NODE_UNAVAILABLE", True)


KEY = account_key(7).hex()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('netwrok = "nile"', "netwrok: unknown setting"),
        ('network = "mianet"', "no network 'mianet'"),
        ("network = nile", "not valid TOML"),
        ('[networks.mine]\nfull_node = "localhost:8090"', "full_node is not an http"),
        ('[networks.mine]\nfull_node = "http://a"\ntokens = { USDT = "0x12" }', "networks.mine.tokens.USDT"),
        ("[polcy]\nmax_per_plan = []", "polcy: unknown setting"),
        (f'private_key = "{KEY}"', "private_key: unknown setting"),
        (f'[providers.catfee]\nkey = "{KEY}"', "TRONPLAN_CATFEE_KEY"),
        ('wallet = "hot"', "neither in \\[wallets\\] nor in the keystore"),
        ('[wallets.hot]\nkey_env = "HOT_KEY"', "HOT_KEY is not set"),
    ],
)
def test_a_mistake_in_the_configuration_is_named_and_no_key_is_shown(tmp_path, text, cause):
    (file := tmp_path / "config.toml").write_text(text)
    with pytest.raises(tronplan.Error, match=cause) as raised:
        tronplan.Client(file)
    assert raised.value.error == "CONFIG_ERROR" and KEY not in str(raised.value.as_json())


def test_an_id_that_is_not_valid_text_is_not_found(client):
    for find in (client.status, client.get_rule):
        with pytest.raises(tronplan.Error) as raised:
            find("plan_\udcff")
        assert raised.value.error == "NOT_FOUND"
