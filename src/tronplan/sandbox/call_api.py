"""The endpoints that take a contract call as fields: to run it with nothing kept, to size it, or to build it."""

from collections.abc import Callable
from functools import wraps

from tronplan.config.sandbox_accounts import ENERGY_MARKET
from tronplan.ledger.accounts import Source
from tronplan.ledger.constant import call_constant
from tronplan.ledger.outcome import Applied, Rejected
from tronplan.sandbox import blocks, energy_market, protojson
from tronplan.sandbox.history_api import show_log, show_payments
from tronplan.sandbox.protojson import JavaError, Json, compact
from tronplan.sandbox.request import NodeRequest
from tronplan.sandbox.send_api import build, show_unsigned
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.crypto import keccak
from tronplan.tron.transaction import Operation, call
from tronplan.tvm.faults import OpcodeLimit, Unsupported

_CONSTANT_ENERGY_LIMIT = 100_000_000
_BAD_PARAMETER = "java.security.InvalidParameterException"

# The exception by which java-tron reports each way in which a call can fail, other than by reverting.
_EXCEPTIONS = {
    "BAD_JUMP_DESTINATION": "BadJumpDestination",
    "ILLEGAL_OPERATION": "IllegalOperation",
    "INVALID_CODE": "InvalidCode",
    "OUT_OF_ENERGY": "OutOfEnergy",
    "OUT_OF_MEMORY": "OutOfMemory",
    "OUT_OF_TIME": "OutOfTime",
    "PRECOMPILED_CONTRACT": "PrecompiledContract",
    "STACK_TOO_LARGE": "StackTooLarge",
    "STACK_TOO_SMALL": "StackTooSmall",
    "TRANSFER_FAILED": "Transfer",
}


class CallRefused(Exception):
    def __init__(self, code: str, cause: str, vm_result: str | None = None) -> None:
        exception = f"org.tron.core.vm.program.Program${_EXCEPTIONS.get(vm_result or '', 'BytecodeExecution')}Exception"
        super().__init__(f"class {exception} : {cause}" if vm_result else cause)
        self.code = code
        self.cause = cause


def run(
    request: NodeRequest,
    owner: Address,
    contract: Address | None,
    data: bytes,
    value_sun: int,
    energy_limit: int = _CONSTANT_ENERGY_LIMIT,
) -> Applied:
    """The call either succeeded or reverted: anything else is CallRefused."""
    state: Source = request.state
    if contract == ENERGY_MARKET:
        state = energy_market.told(state, data, request.head.time_ms, blocks.rules(request.store))
    try:
        applied = call_constant(
            state,
            owner,
            contract,
            data,
            request.head,
            blocks.rules(request.store),
            value_sun=value_sun,
            energy_limit=energy_limit,
            max_opcodes=blocks.MAX_OPCODES,
        )
    except Rejected as rejection:
        raise CallRefused(rejection.code, rejection.message) from None
    except OpcodeLimit as error:
        raise CallRefused("OTHER_ERROR", f"the sandbox gave up: {error}", "OUT_OF_TIME") from None
    except Unsupported as error:
        raise CallRefused("OTHER_ERROR", f"the sandbox cannot run this call: {error}") from None
    if applied.receipt.vm_result not in ("SUCCESS", "REVERT"):
        raise CallRefused("OTHER_ERROR", applied.receipt.message, applied.receipt.vm_result)
    return applied


def _errors_under_result(endpoint: Callable[[NodeRequest], Json]) -> Callable[[NodeRequest], Json]:
    @wraps(endpoint)
    def answer(request: NodeRequest) -> Json:
        try:
            return endpoint(request)
        except (CallRefused, JavaError) as error:
            code = error.code if isinstance(error, CallRefused) else "OTHER_ERROR"
            return {"result": {"code": code, "message": request.show_text(str(error))}}

    return answer


def _read_call(request: NodeRequest) -> tuple[Address, Address | None, bytes, int]:
    """The owner, the contract (None for a deployment), the data and the value."""
    owner = request.address("owner_address", "TriggerSmartContract")
    if owner is None:
        raise JavaError("owner_address isn't set.", _BAD_PARAMETER)
    contract = request.address("contract_address", "TriggerSmartContract")
    if contract is None and request.fields.get("contract_address"):
        raise _no_contract()
    selector = protojson.read_text(request.fields.get("function_selector") or "")
    data = keccak(selector.encode(errors="replace"))[:4] + request.hex("parameter") if selector else request.hex("data")
    if contract is None and (selector or not data):
        raise JavaError("At least one of contract_address and data must be set.", _BAD_PARAMETER)
    if request.integer("call_token_value") or request.integer("token_id"):
        raise CallRefused("OTHER_ERROR", "the sandbox has no TRC-10 tokens")
    return owner, contract, data, request.integer("call_value")


def _no_contract() -> CallRefused:
    return CallRefused("CONTRACT_VALIDATE_ERROR", "No contract or not a valid smart contract")


def _operation(owner: Address, contract: Address | None, data: bytes, value_sun: int) -> Operation:
    if contract:
        return call(owner, contract, data, value_sun)
    new_contract = wire.SmartContract(
        origin_address=owner,
        bytecode=data,
        call_value=value_sun,
        consume_user_resource_percent=100,
        origin_energy_limit=1,
    )
    return wire.CreateSmartContract(owner_address=owner, new_contract=new_contract)


@_errors_under_result
def triggerconstantcontract(request: NodeRequest) -> Json:
    """A revert still has `result: true`; only the message and the transaction's `ret` tell."""
    arguments = _read_call(request)
    entry = blocks.entry_of(build(request, _operation(*arguments)), run(request, *arguments))
    receipt = entry.receipt
    return compact(
        transaction=show_unsigned(request, entry.transaction, {} if receipt.succeeded else {"ret": "FAILED"}),
        constant_result=[receipt.return_data.hex()],
        result=compact(result=True, message=request.show_text(receipt.message)),
        energy_used=receipt.energy_total,
        logs=[show_log(log, request.show_address(log.address[1:])) for log in receipt.logs],
        internal_transactions=show_payments(request, entry.transaction.txid, entry.payments),
        energy_penalty=receipt.energy_penalty,
    )


@_errors_under_result
def estimateenergy(request: NodeRequest) -> Json:
    """A limit that is enough, found as a node finds it: by halving an interval of fee limits down to 1 TRX."""
    arguments, chain = _read_call(request), blocks.rules(request.store)
    receipt = run(request, *arguments).receipt
    if not receipt.succeeded:
        raise CallRefused("CONTRACT_EXE_ERROR", receipt.message)

    def is_enough(fee_limit_sun: int) -> bool:
        try:
            return run(request, *arguments, fee_limit_sun // chain.energy_price_sun).receipt.succeeded
        except CallRefused:
            return False

    low_sun, high_sun = receipt.energy_total * chain.energy_price_sun, chain["getMaxFeeLimit"]
    if 2 * low_sun < high_sun:
        low_sun, high_sun = (low_sun, 2 * low_sun) if is_enough(2 * low_sun) else (2 * low_sun, high_sun)
    while low_sun + SUN_PER_TRX < high_sun:
        middle_sun = (low_sun + high_sun) // 2
        low_sun, high_sun = (low_sun, middle_sun) if is_enough(middle_sun) else (middle_sun, high_sun)
    return compact(result={"result": True}, energy_required=-(-high_sun // chain.energy_price_sun))


@_errors_under_result
def triggersmartcontract(request: NodeRequest) -> Json:
    owner, contract, data, value_sun = _read_call(request)
    if contract is None or request.state.contract(contract) is None:
        raise _no_contract()
    transaction = build(request, call(owner, contract, data, value_sun), request.integer("fee_limit"))
    return {"transaction": show_unsigned(request, transaction), "result": {"result": True}}
