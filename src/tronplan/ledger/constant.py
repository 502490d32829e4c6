"""A dry run, as a node's `triggerconstantcontract`: nothing is billed and nothing is kept."""

from tronplan.ledger import contracts
from tronplan.ledger.billing import EnergyBill, EnergyBudget
from tronplan.ledger.outcome import Applied, invalid
from tronplan.tron.address import Address
from tronplan.tron.chain import Block, Chain, Receipt
from tronplan.tron.crypto import sha256
from tronplan.tvm.machine import Machine, deployment_address
from tronplan.tvm.state import State


def call_constant(
    source: State,
    caller: Address,
    contract: Address | None,
    data: bytes,
    block: Block,
    chain: Chain,
    *,
    value_sun: int = 0,
    energy_limit: int = 100_000_000,
    max_opcodes: int | None = None,
    trace: bool = False,
) -> Applied:
    """With no contract, `data` is deployed. The caller needs no account. A revert keeps the logs written before it."""
    txid = sha256(caller + (contract or b"") + data)  # There is no transaction, but new contracts need addresses.
    machine = Machine(source, chain, block, caller, txid, trace=trace, max_opcodes=max_opcodes)
    record = contracts.new_record(caller, data, chain) if contract is None else source.contract(contract)
    if record is None:
        raise invalid("Smart contract is not exist.")
    if value_sun < 0:
        raise invalid("callValue must be >= 0")
    contracts.require_funds(source, caller, value_sun)
    if contract is None:
        contract = deployment_address(txid, caller)
        outcome = machine.deploy(contract, record, value_sun, energy_limit)
    else:
        contracts.require_code(record)
        outcome = machine.call(contract, record, data, value_sun, energy_limit)
    run = contracts.ContractRun(contract, EnergyBudget(energy_limit, 0), outcome)
    receipt = Receipt(txid, block.number, block.time_ms)
    return contracts.report(run, receipt, EnergyBill(0, 0, 0), keep_logs=outcome.result in ("SUCCESS", "REVERT"))
