"""The policy counts every allowance that a step sets, and whatever leaves any of the operator's wallets."""

import asyncio

import pytest

import tronplan
from tests.automation.helpers import YEARLY, order
from tests.contracts import MAKER_KEY, deploy
from tests.policy.test_policy import THIEF, approve, attempt, call
from tests.support.bytecode import init_code, op, proxy_of
from tests.support.proxy import Proxy
from tests.support.sandbox import calldata
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_trx, step
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.operations.overview import review_plan
from tronplan.operations.service import Service
from tronplan.tron import trc20

UNIT = 10**6
KEY, RESERVE, RESERVE_KEY = account_key(0), account_address(6), account_key(6)
WITH_RESERVE = f'[wallets.reserve]\naddress = "{RESERVE}"\n'
DAILY = '[policy]\nmax_per_day = ["2000 TRX", "1000 USDT"]\n'
APPROVE, TRANSFER_FROM = "approve(address,uint256)", "transferFrom(address,address,uint256)"
DRAW = "draw(address,address,address,uint256)"


def granted(client, *steps):
    plan = client.simulate(intent(*steps))
    assert plan.simulation.failed_step is None, plan.message
    return [(each.spender, int(each.amount)) for each in plan.simulation.approvals]


def raw(contract, data):
    return step("call_contract", contract_address=contract, data=data.hex())


def test_an_allowance_set_again_meets_the_daily_limit(stage):
    again = call(USDT, APPROVE, str(HOLDER), 900 * UNIT)
    assert attempt(stage, DAILY, again).status == "all_steps_completed"
    refused = attempt(stage, DAILY, again, again=True)
    assert refused.status == "refused" and "900 USDT at stake, after 900 USDT" in refused.message
    assert len(stage.chain.transactions_from(WALLET)) == 1


@pytest.mark.parametrize("logs_approvals", [False, True])
@pytest.mark.parametrize("behind_proxy", [False, True])
def test_an_allowance_counts_however_it_is_set_and_not_when_it_is_spent(stage, client, logs_approvals, behind_proxy):
    chain = stage.chain
    token, drawer = deploy(chain, "SwitchToken"), deploy(chain, "Drawer")
    if behind_proxy:
        token = chain.deploy(MAKER_KEY, init_code(proxy_of(token)))
    chain.call(MAKER_KEY, token, "set(uint256,bool,bool)", 0, True, logs_approvals)
    chain.call(MAKER_KEY, token, "mint(address,uint256)", WALLET, 5_000)
    chain.call(KEY, token, APPROVE, drawer, 900)
    spender, same = str(drawer), calldata(APPROVE, drawer, 900)
    settings = [
        (call(token, APPROVE, spender, 900), 900),
        (call(token, APPROVE, spender, 800), 800),
        (raw(token, same), 900),
        (raw(token, calldata("increaseApproval(address,uint256)", drawer, 0)), 900),
        (call(token, "increaseApproval(address,uint256)", spender, 50), 950),
        (call(token, "approveAndCall(address,uint256,uint256)", spender, 900, 100), 800),
    ]
    for setting, amount in settings:
        assert granted(client, setting) == [(spender, amount)], setting
    for harmless in (
        call(token, APPROVE, spender, 0),
        call(token, "transfer(address,uint256)", spender, 100),
        call(drawer, DRAW, str(token), str(WALLET), str(HOLDER), 100),
        call(drawer, DRAW, str(token), str(WALLET), str(HOLDER), 0),
        call(drawer, "drawAndRefund(address,uint256,uint256)", str(token), 100, 100),
    ):
        assert granted(client, harmless) == [], harmless


def test_an_allowance_counts_whatever_is_in_the_unused_bits_of_its_spender(stage, client):
    """Like old contracts, this token ignores those bits. It keeps an allowance by its spender, and logs nothing."""

    def slot_at(offset):
        return op("AND", 2**160 - 1, op("CALLDATALOAD", offset))

    is_question = op("EQ", op("SHR", 224, op("CALLDATALOAD", 0)), int.from_bytes(trc20.allowance(WALLET, HOLDER)[:4]))
    answer = op("MSTORE", 0, op("SLOAD", slot_at(36))) + op("RETURN", 0, 32)
    setting = op("SSTORE", slot_at(4), op("CALLDATALOAD", 36)) + op("STOP")
    start = op("JUMPI", len(op("JUMPI", 1, is_question) + setting), is_question)
    token = stage.chain.deploy(MAKER_KEY, init_code(start + setting + op("JUMPDEST") + answer))
    stage.chain.call(KEY, token, APPROVE, HOLDER, 900)
    data = calldata(APPROVE, HOLDER, 900)
    assert granted(client, raw(token, data[:4] + b"\xff" * 12 + data[16:])) == [(str(HOLDER), 900)]


def test_the_nodes_dry_run_counts_an_allowance_that_is_set_and_not_one_that_is_spent(stage):
    chain = stage.chain
    token, drawer = deploy(chain, "SwitchToken"), deploy(chain, "Drawer")
    chain.call(MAKER_KEY, token, "set(uint256,bool,bool)", 0, True, True)
    chain.call(MAKER_KEY, token, "mint(address,uint256)", WALLET, 5_000)
    chain.call(KEY, token, APPROVE, drawer, 900)
    with Proxy(stage.url) as proxy:
        proxy.switch_off_json_rpc()
        stage.configure(url=proxy.url)
        with stage.client() as client:
            assert granted(client, call(token, APPROVE, str(drawer), 900)) == [(str(drawer), 900)]
            assert granted(client, call(drawer, DRAW, str(token), str(WALLET), str(HOLDER), 100)) == []


def test_a_standing_orders_budget_counts_an_allowance_set_again(stage):
    stage.chain.call(KEY, USDT, APPROVE, HOLDER, 900 * UNIT)
    again = call(USDT, APPROVE, str(HOLDER), 900 * UNIT)
    with stage.client() as client, pytest.raises(tronplan.Error, match="needs 900 USDT; its total budget of 100 USDT"):
        client.create_standing_order(order(YEARLY, again, total=["100 TRX", "100 USDT"]))


def test_what_leaves_another_wallet_is_counted_and_shown(stage):
    chain, drawer = stage.chain, deploy(stage.chain, "Drawer")
    for spender in (WALLET, drawer):
        chain.call(RESERVE_KEY, USDT, APPROVE, spender, 10**12)

    def takings(amount):
        for to in (THIEF, WALLET):
            yield call(USDT, TRANSFER_FROM, str(RESERVE), str(to), amount * UNIT)
            yield call(drawer, DRAW, str(USDT), str(RESERVE), str(to), amount * UNIT)

    stage.configure(WITH_RESERVE + DAILY)
    with stage.client() as client:
        for taking in takings(500_000):
            assert "puts 500000 USDT at stake" in client.simulate(intent(taking)).message
        within = next(takings(600))
        offset = client.simulate(intent(approve(drawer, "600 USDT"), list(takings(600))[1]))
        assert "puts 1200 USDT at stake" in offset.message  # The sender's own allowance is still unused.
        run = client.execute(intent(within, auto_execute=True))
        chain.wait_until(lambda: client.status(run.plan_id).execution.final, "the run to settle")
        assert "after 600 USDT" in client.simulate(intent(within, again=True)).message
    assert chain.token_balance(USDT, THIEF) == 600 * UNIT

    async def review():
        async with Service(stage.config()) as service:
            return await review_plan(service, {"plan_id": run.plan_id})

    shown = asyncio.run(review())
    assert shown.leaving == ["600 USDT"] and str(RESERVE) in shown.cautions[0]
    assert attempt(stage, DAILY, within, again=True).status == "all_steps_completed"  # From a stranger's.


def test_a_token_cannot_quietly_take_from_or_give_an_allowance_on_another_wallet(stage):
    token = deploy(stage.chain, "SwitchToken")
    stage.chain.call(MAKER_KEY, token, "mint(address,uint256)", RESERVE, 50 * UNIT)
    policy = f'{WITH_RESERVE}[policy]\nmax_per_plan = ["100 TRX", "10 {token}"]\n'
    assert "puts 11 " in attempt(stage, policy, call(token, "seize(uint256)", 11 * UNIT)).message
    giving = call(token, "approveFor(address,address,uint256)", str(RESERVE), str(THIEF), 11 * UNIT)
    refused = attempt(stage, policy, giving)
    assert "puts 11 " in refused.message and refused.simulation.approvals[0].owner == str(RESERVE)
    assert "an allowance to" in attempt(stage, f'{policy}allowed_recipients = ["{HOLDER}"]', giving).message


def test_an_nft_that_leaves_another_wallet_waits_for_a_person(stage):
    logging = op("LOG4", 0, 0, trc20.TRANSFER_EVENT, RESERVE, THIEF, 1)
    collection = stage.chain.deploy(MAKER_KEY, init_code(logging))
    assert "no limit can measure" in attempt(stage, WITH_RESERVE + DAILY, raw(collection, b"")).message


def test_what_leaves_another_wallet_cannot_grow_before_it_is_signed(stage):
    chain, token = stage.chain, deploy(stage.chain, "SwitchToken")
    for holder in (RESERVE, HOLDER):
        chain.call(MAKER_KEY, token, "mint(address,uint256)", holder, 50)
    stage.configure(WITH_RESERVE)
    signer = WatchfulSigner(before_1=lambda: chain.call(MAKER_KEY, token, "mint(address,uint256)", RESERVE, 0))
    with stage.client(signer=signer) as client:
        run = client.execute(intent(send_trx(HOLDER, "1 TRX"), call(token, "seize(uint256)", 5)))
    assert (run.error, chain.token_balance(token, RESERVE)) == ("LIMIT_EXCEEDED", 50)
