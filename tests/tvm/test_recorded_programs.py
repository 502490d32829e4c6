"""Every program that a real java-tron ran gives the same receipt here."""

from dataclasses import replace

import pytest

from tests.support.recorded_state import RecordedState, load_recording, recorded_chain, recording_names
from tronplan.ledger.apply import apply
from tronplan.ledger.world import World
from tronplan.node import decode
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS, Block
from tronplan.tvm import interpreter


@pytest.mark.parametrize("single_steps", [False, True], ids=["blocks", "single steps"])
@pytest.mark.parametrize("name", recording_names("programs"))
def test_a_recorded_program_gives_the_recorded_receipts(name, single_steps, monkeypatch):
    if single_steps:
        monkeypatch.setattr(interpreter, "_run_blocks", lambda *_: None)
    recording = load_recording(name)
    state, chain = RecordedState(recording["state"]), recorded_chain()
    world, sender = World(state), Address.parse(recording["intent"]["from"])

    for index, (step, info) in enumerate(zip(recording["intent"]["steps"], recording["receipts"], strict=True)):
        params, expected = step["params"], decode.receipt(info)
        target, data = Address.parse(params["contract_address"]), bytes.fromhex(params["data"])
        sent = transaction.Transaction.build(
            transaction.call(sender, target, data, params.get("call_value", 0)),
            reference_block_id=state.head.id,
            expiration_ms=state.head.time_ms + 60_000,
            timestamp_ms=state.head.time_ms + index,
            fee_limit_sun=params["fee_limit_sun"],
        )
        block = Block(expected.block_number, expected.block_time_ms, producer=state.head.producer)

        applied = apply(world, sent, block, block.time_ms - BLOCK_MS, chain)

        assert replace(applied.receipt, txid=expected.txid) == expected, recording["programs"][index]
