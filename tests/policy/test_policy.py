"""Each way round the limits ends with nothing sent."""

import asyncio

import pytest

import tronplan
from tests.support.bytecode import init_code, op
from tests.support.stage import (
    HOLDER,
    NON_HOLDER,
    WALLET,
    WatchfulSigner,
    intent,
    send_trx,
    send_usdt,
    step,
    stranger,
    swap,
)
from tronplan.config.sandbox_accounts import FACTORY, MARKET_MAKER, USDT, VAULT, WTRX, account_key
from tronplan.operations.operation import PERSON
from tronplan.operations.plans import approve_plan
from tronplan.operations.service import Service
from tronplan.plans.waiting import wait
from tronplan.sandbox.contracts import compiled
from tronplan.tron import abi
from tronplan.tron.address import Address

THIEF = stranger("thief")
LIMITS = """[policy]
max_per_plan = ["500 TRX", "100 USDT"]
max_per_day = ["2000 TRX", "150 USDT"]
"""
LISTS = f'allowed_recipients = ["{HOLDER}"]\nallowed_contracts = ["{USDT}", "{VAULT}"]\n'


def call(contract, signature, *values, **params):
    return step(
        "call_contract", contract_address=contract, function_selector=signature, parameters=list(values), **params
    )


def approve(spender, amount):
    return step("approve", token_address="USDT", spender=spender, amount=amount)


def attempt(stage, policy, *steps, **options):
    stage.configure(policy)
    with stage.client() as client:
        return client.execute(intent(*steps, auto_execute=True, **options))


def assert_nothing_sent(stage):
    assert stage.chain.transactions_from(WALLET) == [] and stage.chain.energy(WALLET) == 0


def as_a_person(stage, plan_id):
    async def approve_and_wait():
        async with Service(stage.config()) as service:
            return await wait(service.runtime, await approve_plan(service, {"plan_id": plan_id}, PERSON))

    return asyncio.run(approve_and_wait())


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([send_usdt(HOLDER, "101 USDT")], "max_per_plan is 100 USDT"),
        ([send_usdt(HOLDER, "11 USDT")] * 10, "110 USDT"),
        ([call(USDT, "transfer(address,uint256)", str(HOLDER), 101 * 10**6)], "101 USDT"),
        ([approve(VAULT, "101 USDT")], "101 USDT"),
        ([call(USDT, "approve(address,uint256)", str(VAULT), 101 * 10**6)], "101 USDT"),
        ([approve(VAULT, "101 USDT"), approve(VAULT, 0)], "101 USDT"),
        ([swap("TRX", "USDT", "501 TRX")], "max_per_plan is 500 TRX"),
        ([send_trx(HOLDER, "499.5 TRX", memo="the fee tips it over")], "fees and rent included"),
        ([step("buy_resource", resource_type="energy", amount=20_000_000)], "600 TRX"),
        ([call(VAULT, "share(uint256)", 1, fee_limit_sun=600 * 10**6)], "max_per_plan is 500 TRX"),
    ],
    ids=[
        "plain",
        "split over steps",
        "hidden in a call",
        "an allowance",
        "an allowance hidden in a call",
        "an allowance revoked later",
        "a swap's input",
        "fees",
        "rent",
        "a fee limit to burn",
    ],
)
def test_the_limits_are_on_effects(stage, steps, words):
    result = attempt(stage, LIMITS, *steps)
    assert (result.status, result.error) == ("refused", "POLICY_DENIED") and words in result.message
    assert_nothing_sent(stage)


@pytest.mark.parametrize(
    "sly",
    [
        send_usdt(THIEF, "1 USDT"),
        send_trx(THIEF, "1 TRX"),
        call(USDT, "transfer(address,uint256)", str(THIEF), 1),
        call(VAULT, "spread((address,uint256)[],string)", [[str(THIEF), 5]], "", call_value=5),
        call(WTRX, "deposit()", call_value=5),
        approve(THIEF, "1 USDT"),
        call(USDT, "approve(address,uint256)", str(Address.from_word(0xBAD)), 1),
        step("buy_resource", resource_type="energy", amount=65_000, target_address=NON_HOLDER),
    ],
    ids=[
        "token",
        "TRX",
        "in a call",
        "through an allowed contract",
        "another contract",
        "spender",
        "a small address",
        "energy",
    ],
)
def test_strangers_get_nothing(stage, sly):
    assert attempt(stage, LIMITS + LISTS, sly).error == "POLICY_DENIED"
    assert_nothing_sent(stage)
    assert stage.chain.energy(NON_HOLDER) == 0


def test_what_is_within_the_policy_runs_alone_and_an_allowance_that_is_used_counts_once(stage):
    steps = [
        approve("router", "60 USDT"),
        swap("USDT", "TRX", "60 USDT"),
        approve(VAULT, "40 USDT"),
        call(VAULT, "stake(uint256)", 40 * 10**6),
        send_trx(HOLDER, "400 TRX"),
    ]
    assert attempt(stage, LIMITS + LISTS, *steps).status == "all_steps_completed"


def test_a_payment_split_over_plans_and_wallets_meets_the_daily_limit(stage):
    assert attempt(stage, LIMITS, send_usdt(THIEF, "90 USDT")).status == "all_steps_completed"
    stage.use_account(6)
    assert "after 90 USDT in the last 24 hours" in attempt(stage, LIMITS, send_usdt(THIEF, "61 USDT")).message
    assert stage.chain.token_balance(USDT, THIEF) == 90 * 10**6


def test_of_two_plans_that_race_for_the_daily_limit_one_is_refused(stage):
    stage.configure(LIMITS)

    async def race():
        async with tronplan.AsyncClient() as first, tronplan.AsyncClient() as second:
            plans = [await first.simulate(intent(send_usdt(THIEF, f"{n} USDT"))) for n in (90, 91)]
            assert [plan.status for plan in plans] == ["ready_to_execute"] * 2
            return await asyncio.gather(first.execute(plans[0].plan_id), second.execute(plans[1].plan_id))

    assert sorted(result.status for result in asyncio.run(race())) == ["all_steps_completed", "refused"]
    assert len(stage.chain.transactions_from(WALLET)) == 1


def test_what_a_stopped_run_did_not_spend_is_released_and_a_resume_counts_once(stage):
    stage.configure('[policy]\nmax_per_day = ["2000 TRX", "1000 USDT"]')
    maker = account_key(MARKET_MAKER)
    signer = WatchfulSigner(
        before_1=lambda: stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, 1)
    )
    with stage.client(signer=signer) as client:
        run = client.execute(intent(send_usdt(THIEF, "400 USDT"), send_usdt(THIEF, "600 USDT"), max_cost_trx=40))
        assert run.status == "partial_execution"
        stage.chain.call(maker, USDT, "transfer(address,uint256)", WALLET, 10**9)
        assert client.resume(run.plan_id).status == "all_steps_completed"
        assert client.execute(intent(send_usdt(THIEF, 1))).error == "POLICY_DENIED"


def test_a_derived_amount_cannot_grow_past_a_limit(stage):
    stage.configure('[policy]\nmax_per_plan = ["500 TRX", "1000 USDT"]')
    signer = WatchfulSigner(
        before_1=lambda: stage.chain.call(account_key(MARKET_MAKER), USDT, "transfer(address,uint256)", WALLET, 10**6)
    )
    with stage.client(signer=signer) as client:
        run = client.execute(intent(send_trx(HOLDER, "1 TRX"), send_usdt(THIEF, "all")))
    assert (run.status, run.error, stage.chain.token_balance(USDT, THIEF)) == ("partial_execution", "POLICY_DENIED", 0)


def worthless_token(stage):
    """A token of the market maker's, in a pool that holds next to no TRX."""
    key, chain = account_key(MARKET_MAKER), stage.chain
    arguments = abi.encode(["string", "uint8", "uint256", "bool"], ["USDT", 6, 10**18, True])
    token = chain.deploy(key, compiled()["Token"].creation_code + arguments.hex())
    pool = Address.from_word(
        int.from_bytes(chain.call(key, FACTORY, "createPair(address,address)", token, WTRX).return_data)
    )
    chain.call(key, WTRX, "deposit()", value=10**6)
    for each, amount in ((WTRX, 10**6), (token, 10**15)):
        chain.call(key, each, "transfer(address,uint256)", pool, amount)
    chain.call(key, pool, "sync()")
    return token


def test_a_swap_into_a_worthless_pool_is_a_payment_and_a_token_cannot_name_itself(stage):
    token = worthless_token(stage)
    assert attempt(stage, LIMITS, swap("TRX", token, "600 TRX")).status == "refused"
    within = attempt(stage, LIMITS, swap("TRX", token, "400 TRX"))
    assert within.status == "needs_approval" and within.simulation.steps[0].estimated_output.endswith(str(token))
    assert_nothing_sent(stage)


@pytest.mark.parametrize(
    ("policy", "doubtful", "words"),
    [
        ('[policy]\napproval_above = ["50 TRX"]', send_trx(HOLDER, "51 TRX"), "above approval_above"),
        ('[policy]\nmax_per_plan = ["50 TRX"]', send_usdt(HOLDER, "1 USDT"), "no limit for that asset"),
        ("[policy]", approve("router", "unlimited"), "unlimited"),
        ("[policy]", approve("router", str(2**256 - 2)), "unlimited"),
        (LIMITS, call(USDT, "approve(address,uint256)", str(VAULT), str(2**256 - 1)), "unlimited"),
    ],
)
def test_some_plans_wait_for_a_person(stage, policy, doubtful, words):
    result = attempt(stage, policy, doubtful)
    assert (result.status, result.error) == ("needs_approval", "APPROVAL_REQUIRED") and words in result.message
    assert_nothing_sent(stage)
    assert as_a_person(stage, result.plan_id).status == "all_steps_completed"


def test_a_step_that_is_not_exact_waits_for_a_person(stage):
    contract = stage.chain.deploy(account_key(MARKET_MAKER), init_code(op("POP", op("COINBASE"))))
    assert "not exact" in attempt(stage, LIMITS, step("call_contract", contract_address=contract, data="")).message


def test_an_unlimited_approval_can_be_allowed(stage):
    allowed = attempt(stage, LIMITS + "allow_unlimited_approval = true", approve("router", "unlimited"))
    assert allowed.status == "all_steps_completed"


def test_approval_does_not_lift_a_limit_and_a_plan_is_judged_again_when_it_starts(stage, client):
    plan_id = client.simulate(intent(send_usdt(THIEF, "101 USDT"))).plan_id
    stage.configure(LIMITS)
    assert as_a_person(stage, plan_id).error == "POLICY_DENIED"
    assert_nothing_sent(stage)


@pytest.mark.parametrize(
    "policy",
    ['max_per_plan = ["100"]', 'max_per_day = ["5 DOGE"]', 'max_per_plans = ["5 TRX"]', 'allowed_recipients = ["T1"]'],
)
def test_a_policy_with_a_mistake_is_refused_not_ignored(stage, policy):
    stage.configure(f"[policy]\n{policy}")
    with pytest.raises(tronplan.Error, match=policy.split()[0]):
        stage.client()
