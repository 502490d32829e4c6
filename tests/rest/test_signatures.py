"""A service can make a treasury's plan and follow it, while its signatures are collected elsewhere."""

from tests.support.agent import serving
from tests.support.served import TOKEN, http_client
from tests.support.stage import HOLDER, intent, send_trx
from tests.support.treasury import ALICE, BOB, make_treasury, signed_by
from tronplan.tron import portable


def test_a_plan_waits_for_signatures_and_its_retries_get_the_same_run(stage):
    make_treasury(stage, signers=[])
    stage.set_environment(TRONPLAN_API_TOKEN=TOKEN)
    document = intent(send_trx(HOLDER, "3 TRX"), auto_execute=True, idempotency_key="rent")
    before = stage.chain.trx_balance(HOLDER)
    with serving() as url, http_client(url, TOKEN) as api, stage.client(run_engine=False) as client:
        waiting = api.post("/v1/intents", json=document).json()
        plan_id = waiting["plan_id"]
        assert waiting["status"] == "awaiting_signatures" and f"signatures export {plan_id}" in waiting["remedy"]
        signed = signed_by(client.export_signatures(plan_id), ALICE, BOB)
        assert api.post("/v1/intents", json=document).json()["plan_id"] == plan_id
        client.import_signatures(plan_id, portable.write(signed), wait=False)
        assert api.get(f"/v1/intents/{plan_id}?wait=45").json()["status"] == "all_steps_completed"
        assert api.post("/v1/intents", json=document).json()["plan_id"] == plan_id
    assert stage.chain.trx_balance(HOLDER) - before == 3_000_000
