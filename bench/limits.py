"""How soon each stated limit is refused."""

from bench import jobs
from bench.figure import Figure
from bench.rig import RICH, new_rig, transfers
from tests.support.bytecode import NUMBERS, init_code, op
from tests.support.stage import intent, step
from tronplan.config.sandbox_accounts import MARKET_MAKER, VAULT, account_key
from tronplan.intent.limits import MAX_INTENT_BYTES, MAX_STEPS
from tronplan.model.json_text import MAX_NESTING
from tronplan.simulation.passes import MAX_STEP_READS
from tronplan.simulation.step import MAX_STEP_OPCODES

INPUT_SECONDS = 1
CONTRACT_SECONDS = 5


def _for_ever(body):
    """A loop around `body`, with a counter on the stack."""
    start = op("PUSH0")
    count_up = op("ADD", 1)
    return start + op("JUMPDEST") + body + count_up + op("JUMP", len(start))


def _call(contract, **params):
    return step("call_contract", contract_address=contract, **params)


def refusals():
    """the time to LIMIT_EXCEEDED, with 50 ms added to each request"""
    nested = 1
    for _ in range(MAX_NESTING):
        nested = [nested]
    deep = _call(VAULT, function_selector="f(uint256[])", parameters=[{"type": "uint256[]", "value": nested}])
    wide = [_call(VAULT, data="00" * 2**18)] * (MAX_INTENT_BYTES // 2**19)
    read_next_slot = op("POP", op("SLOAD", bytes([NUMBERS["DUP1"]])))
    with new_rig(account=RICH, block_seconds=0.5) as rig:
        looping, reading = (
            rig.chain.deploy(account_key(MARKET_MAKER), init_code(_for_ever(body))) for body in (b"", read_next_slot)
        )
        cases = {
            f"Over {MAX_STEPS:,} steps": (transfers(MAX_STEPS + 1), INPUT_SECONDS),
            f"Over {MAX_INTENT_BYTES // 2**20} MiB": (wide, INPUT_SECONDS),
            f"Over {MAX_NESTING} levels of nesting": ([deep], INPUT_SECONDS),
            f"An endless loop ({MAX_STEP_OPCODES:,} opcodes)": ([_call(looping, data="00")], CONTRACT_SECONDS),
            f"Endless storage reads ({MAX_STEP_READS:,} items)": ([_call(reading, data="00")], CONTRACT_SECONDS),
        }
        for name, (steps, most_seconds) in cases.items():
            result = rig.measure(jobs.simulate, intent(*steps))
            measured = f"{result.error} in {result.seconds:.2f} s, {rig.link.node_requests()} requests"
            is_met = result.error == "LIMIT_EXCEEDED" and result.seconds <= most_seconds
            yield Figure(name, measured, f"{most_seconds} s", is_met)
