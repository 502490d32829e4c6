"""The plans that a real java-tron billed, rebuilt step by step, get the same receipts."""

from dataclasses import replace
from fractions import Fraction

import eth_abi
import pytest
from eth_abi.grammar import parse as parse_type

from tests.support.recorded_state import RecordedState, load_recording, recorded_chain, recording_names, shared
from tronplan.ledger.apply import apply
from tronplan.ledger.constant import call_constant
from tronplan.ledger.world import World
from tronplan.node import decode
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS, Block
from tronplan.tron.crypto import keccak

DECIMALS = {"TRX": 6, "USDT": 6, "USDD": 18}


def calldata(signature, *values):
    types = [part.to_type_str() for part in parse_type(signature[signature.index("(") :]).components] if values else []
    return keccak(signature.encode())[:4] + eth_abi.encode(types, [plain(value) for value in values])


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, str) and (value.isdecimal() or value.startswith("T")):
        return int(value) if value.isdecimal() else Address.parse(value)[1:]
    return value[1:] if isinstance(value, Address) else value


class Replay:
    def __init__(self, recording):
        self.state, self.chain = RecordedState(recording["state"]), recorded_chain()
        self.world, self.sender = World(self.state), Address.parse(recording["intent"]["from"])
        self.router = Address.parse(shared()["router"])
        self.outputs = {}

    def view(self, contract, data):
        applied = call_constant(self.world, self.sender, contract, data, self.state.head, self.chain)
        return int.from_bytes(applied.receipt.return_data)

    def amount(self, amount, token):
        match amount:
            case "use_previous_output":
                return self.outputs[max(self.outputs)]
            case {"from_step": step, "percent": percent}:
                return self.outputs[step] * percent // 100
            case "all":
                return self.view(token, calldata("balanceOf(address)", self.sender))
            case "unlimited":
                return 2**256 - 1
        number, _, symbol = amount.partition(" ")
        return int(Fraction(number) * 10 ** DECIMALS.get(symbol, 0))

    def operation(self, action, params):
        if action == "transfer_trx":
            return transaction.transfer(self.sender, Address.parse(params["to"]), params["amount_sun"])
        if action == "swap":
            return self.swap(params["from_token"], params["to_token"], self.amount(params["amount"], None))
        contract = Address.parse(params.get("contract_address") or params["token_address"])
        if action == "transfer_trc20":
            data = calldata("transfer(address,uint256)", params["to"], self.amount(params["amount"], contract))
        elif action == "approve":
            spender = self.router if params["spender"] == "router" else params["spender"]
            data = calldata("approve(address,uint256)", spender, self.amount(params["amount"], contract))
        else:
            data = calldata(params["function_selector"], *(entry["value"] for entry in params["parameters"]))
        return transaction.call(self.sender, contract, data, params.get("call_value", 0))

    def swap(self, sold, bought, amount):
        wrapped = Address.from_word(self.view(self.router, calldata("WETH()")))
        tokens = shared()["tokens"] | {"TRX": wrapped}
        path = [tokens[symbol] for symbol in ((sold, bought) if "TRX" in (sold, bought) else (sold, "TRX", bought))]
        rest, types = (1, path, self.sender, 2**40), "uint256,address[],address,uint256)"
        if sold == "TRX":
            return transaction.call(self.sender, self.router, calldata(f"swapExactETHForTokens({types}", *rest), amount)
        name = "swapExactTokensForETH" if bought == "TRX" else "swapExactTokensForTokens"
        return transaction.call(self.sender, self.router, calldata(f"{name}(uint256,{types}", amount, *rest))

    def build(self, step):
        params, head = step["params"], self.state.head
        return transaction.Transaction.build(
            self.operation(step["action"], params),
            reference_block_id=head.id,
            expiration_ms=head.time_ms + 60_000,
            timestamp_ms=head.time_ms,
            fee_limit_sun=params.get("fee_limit_sun", 0),
            memo=params.get("memo", "").encode(),
        )


@pytest.mark.parametrize("name", recording_names("plans"))
def test_a_recorded_plan_gives_the_recorded_receipts(name):
    recording = load_recording(name)
    replay = Replay(recording)

    for number, (step, info) in enumerate(zip(recording["intent"]["steps"], recording["receipts"], strict=True), 1):
        expected = decode.receipt(info)
        block = Block(expected.block_number, expected.block_time_ms)

        receipt = apply(replay.world, replay.build(step), block, block.time_ms - BLOCK_MS, replay.chain).receipt

        assert replace(receipt, txid=expected.txid) == expected, f"step {number}"
        if step["action"] == "swap":
            replay.outputs[number] = int.from_bytes(receipt.return_data[-32:])


def test_a_token_transfer_reads_only_the_payer_the_token_and_its_slots():
    recording = load_recording("plans/same-recipient-twice")
    replay = Replay(recording)
    sent = replay.build(recording["intent"]["steps"][0])

    apply(replay.world, sent, replay.state.head, replay.state.head.time_ms, replay.chain)

    token = Address(sent.operation.contract_address)
    reads = set(replay.state.reads)
    slots = {read for read in reads if read[:2] == ("storage", token)}
    origin = replay.state.contract(token).origin
    assert len(slots) == 3  # Two balances, and whether the sender is blacklisted.
    assert reads - slots - {("account", origin)} == {
        ("account", replay.sender),
        ("balance", replay.sender),
        ("contract", token),
    }
