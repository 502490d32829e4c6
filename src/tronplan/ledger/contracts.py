"""The transactions that run the VM: their validation, their energy bill, and keeping what they wrote."""

from dataclasses import replace
from typing import NamedTuple

from google.protobuf.json_format import MessageToDict

from tronplan.ledger.accounts import Account
from tronplan.ledger.billing import EnergyBill, EnergyBudget, Payer
from tronplan.ledger.outcome import Applied, Rejected, invalid, valid_address
from tronplan.ledger.world import World
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.chain import Chain, Receipt
from tronplan.tron.transaction import Transaction
from tronplan.tvm.faults import Unsupported
from tronplan.tvm.instructions.environment import MIN_TOKEN_ID
from tronplan.tvm.journal import Journal
from tronplan.tvm.machine import CallResult, Machine, deployment_address
from tronplan.tvm.state import Contract, State

_MAX_NAME_BYTES = 32
_NO_CONTRACT = "No contract or not a smart contract"


class ContractRun(NamedTuple):
    address: Address
    budget: EnergyBudget
    outcome: CallResult


def trigger(
    payer: Payer, machine: Machine, transaction: Transaction, operation: wire.TriggerSmartContract
) -> ContractRun:
    address, value_sun = valid_address(operation.contract_address, _NO_CONTRACT), operation.call_value
    contract = payer.world.contract(address)
    if contract is None:
        raise invalid(_NO_CONTRACT)
    _check_amounts(value_sun, operation.call_token_value, operation.token_id)
    require_code(contract)
    _check_fee_limit(transaction, payer.chain)
    require_funds(payer.world, payer.address, value_sun)
    budget = payer.energy_budget(transaction.raw.fee_limit, value_sun, contract)
    outcome = machine.call(address, contract, operation.data, value_sun, budget.limit, operation.token_id)
    return ContractRun(address, budget, outcome)


def deploy(
    payer: Payer, machine: Machine, transaction: Transaction, operation: wire.CreateSmartContract
) -> ContractRun:
    new = operation.new_contract
    if new.origin_address != payer.address:
        raise invalid("OwnerAddress is not equals OriginAddress")
    if len(new.name.encode()) > _MAX_NAME_BYTES:
        raise invalid(f"contractName's length cannot be greater than {_MAX_NAME_BYTES}")
    if not 0 <= new.consume_user_resource_percent <= 100:
        raise invalid("percent must be >= 0 and <= 100")
    address = deployment_address(transaction.txid, payer.address)
    if payer.world.exists(address):
        raise invalid(f"Trying to create a contract with existing contract address: {address}")
    _check_fee_limit(transaction, payer.chain)
    _check_amounts(new.call_value, operation.call_token_value, operation.token_id)
    if new.origin_energy_limit <= 0:
        raise invalid("The originEnergyLimit must be > 0")
    require_funds(payer.world, payer.address, new.call_value)

    record = replace(
        new_record(payer.address, new.bytecode, payer.chain),
        user_percent=new.consume_user_resource_percent,
        origin_energy_limit=new.origin_energy_limit,
        abi=tuple(MessageToDict(entry, preserving_proto_field_name=True) for entry in new.abi.entrys),
        name=new.name,
    )
    budget = payer.energy_budget(transaction.raw.fee_limit, new.call_value, None)
    return ContractRun(
        address, budget, machine.deploy(address, record, new.call_value, budget.limit, operation.token_id)
    )


def new_record(origin: Address, creation_code: bytes, chain: Chain) -> Contract:
    return Contract(b"", origin, version=1 if chain["getAllowTvmCompatibleEvm"] else 0, creation_code=creation_code)


def require_code(contract: Contract) -> None:
    if not contract.code:
        raise Rejected("OTHER_ERROR", "Error: null")  # java-tron trips over a contract with no code.


def require_funds(state: State, sender: Address, value_sun: int) -> None:
    if value_sun > 0 and value_sun > state.balance(sender):
        raise invalid("Validate InternalTransfer error, balance is not sufficient.")


def _check_fee_limit(transaction: Transaction, chain: Chain) -> None:
    if not 0 <= transaction.raw.fee_limit <= chain["getMaxFeeLimit"]:
        raise invalid(f"feeLimit must be >= 0 and <= {chain['getMaxFeeLimit']}")


def _check_amounts(value_sun: int, token_value: int, token_id: int) -> None:
    if value_sun < 0:
        raise invalid("callValue must be >= 0")
    if token_value < 0:
        raise invalid("tokenValue must be >= 0")
    if token_id and token_id < MIN_TOKEN_ID:
        raise invalid(f"tokenId must be > {MIN_TOKEN_ID - 1}")
    if token_value and not token_id:
        raise invalid(f"invalid arguments with tokenValue = {token_value}, tokenId = 0")
    if token_value:
        raise Unsupported(f"the call attaches the TRC-10 token {token_id}")


def charge(payer: Payer, run: ContractRun, receipt: Receipt) -> Applied:
    """Keep what the run wrote, and add its energy to a receipt that holds the fees so far."""
    outcome, succeeded = run.outcome, run.outcome.result == "SUCCESS"
    _keep(payer.world, outcome.writes, payer.time_ms)
    bill = payer.use_energy(run.budget, outcome.energy_used, succeeded)
    payer.burn(bill.fee_sun)
    return report(run, receipt, bill, keep_logs=succeeded)


def report(run: ContractRun, receipt: Receipt, bill: EnergyBill, *, keep_logs: bool) -> Applied:
    outcome = run.outcome
    receipt = Receipt(
        txid=receipt.txid,
        block_number=receipt.block_number,
        block_time_ms=receipt.block_time_ms,
        fee_sun=receipt.fee_sun + bill.fee_sun,
        net_usage=receipt.net_usage,
        net_fee_sun=receipt.net_fee_sun,
        energy_total=outcome.energy_used,
        energy_penalty=outcome.penalty,
        energy_from_stake=bill.from_stake,
        energy_from_origin=bill.from_origin,
        energy_fee_sun=bill.fee_sun,
        vm_result=outcome.result,
        message=outcome.message,
        return_data=outcome.output,
        logs=outcome.logs if keep_logs else (),
        contract_address=run.address,
    )
    transfers = tuple(outcome.writes.transfers)
    return Applied(receipt, transfers, run.budget.limit, outcome.trace, outcome.inexact, outcome.touched)


def _keep(world: World, writes: Journal, time_ms: int) -> None:
    for address in writes.self_destructed:
        if address not in writes.new_accounts:
            _require_only_trx(address, world.account(address))
    for address in writes.new_accounts:
        is_contract = address in writes.new_contracts
        world.accounts[address] = Account(is_contract=True) if is_contract else Account.opened(address, time_ms)
    for address, contract in writes.new_contracts.items():
        world.contracts[address] = contract
        if address not in writes.new_accounts:
            world.accounts[address] = _turned_into_a_contract(world.account(address) or Account())
    world.balances.update(writes.balances)
    world.slots.update(writes.slots)
    for address, deleted in writes.self_destructed.items():
        if deleted:
            world.delete_contract(address)


def _turned_into_a_contract(account: Account) -> Account:
    """It loses whatever had been delegated to it."""
    energy, bandwidth = (replace(meter, delegated_in_sun=0) for meter in (account.energy, account.bandwidth))
    return replace(account, is_contract=True, energy=energy, bandwidth=bandwidth)


def _require_only_trx(address: Address, account: Account | None) -> None:
    if account is None:
        return
    staked = any(meter.usable_stake_sun or meter.delegated_out_sun for meter in (account.energy, account.bandwidth))
    if staked or any(account.trc10.values()):
        raise Unsupported(f"{address} destroys itself while it holds stake or TRC-10 tokens")
