"""One transaction, in java-tron's order: bandwidth, the flat fees, validation, execution, and the energy bill."""

from tronplan.ledger import billing, contracts, permissions, staking, voting
from tronplan.ledger.accounts import Account
from tronplan.ledger.billing import Payer
from tronplan.ledger.outcome import Applied, Rejected, invalid, valid_address
from tronplan.ledger.world import World
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.chain import Block, Chain, Receipt
from tronplan.tron.transaction import Operation, Transaction
from tronplan.tvm.faults import Unsupported
from tronplan.tvm.machine import Machine
from tronplan.tvm.words import MAX_LONG

__all__ = ["Applied", "Rejected", "apply"]


def apply(
    world: World,
    transaction: Transaction,
    block: Block,
    parent_time_ms: int,
    chain: Chain,
    *,
    trace: bool = False,
    max_opcodes: int | None = None,
    taken_as_signed: bytes | None = None,
) -> Applied:
    """Include a transaction in `block`. Its reference block, expiry, novelty and signatures are not checked.

    `taken_as_signed` is the digest of a permit that a simulation carries without its signature.
    Whatever is raised (Rejected, Unsupported, OpcodeLimit, or an error of the source), the world is left as it was.
    """
    try:
        operation = transaction.operation
    except ValueError as error:
        raise invalid(str(error)) from None
    layer = World(world)
    payer = Payer(layer, valid_address(operation.owner_address, "Invalid ownerAddress!"), parent_time_ms, chain)
    if layer.account(payer.address) is None:
        raise invalid(f"account [{payer.address}] does not exist")

    if isinstance(operation, wire.TransferContract):
        applied = _transfer(payer, transaction, operation, block)
    elif isinstance(operation, wire.TriggerSmartContract | wire.CreateSmartContract):
        receipt = _pay_up_front(payer, transaction, block)
        machine = Machine(
            layer,
            chain,
            block,
            payer.address,
            transaction.txid,
            trace=trace,
            max_opcodes=max_opcodes,
            taken_as_signed=taken_as_signed,
        )
        if isinstance(operation, wire.TriggerSmartContract):
            run = contracts.trigger(payer, machine, transaction, operation)
        else:
            run = contracts.deploy(payer, machine, transaction, operation)
        applied = contracts.charge(payer, run, receipt)
    elif isinstance(operation, wire.AccountCreateContract):
        applied = _create_account(payer, transaction, operation, block)
    else:
        applied = Applied(_change_account(payer, operation, _pay_up_front(payer, transaction, block)))
    world.absorb(layer)
    return applied


def _change_account(payer: Payer, operation: Operation, receipt: Receipt) -> Receipt:
    match operation:
        case wire.FreezeBalanceV2Contract():
            staking.freeze(payer, operation)
        case wire.DelegateResourceContract():
            staking.delegate(payer, operation)
        case wire.UnDelegateResourceContract():
            staking.undelegate(payer, operation)
        case wire.VoteWitnessContract():
            voting.vote(payer, operation)
        case wire.UnfreezeBalanceV2Contract():
            return staking.unfreeze(payer, operation, receipt)
        case wire.WithdrawExpireUnfreezeContract():
            return staking.withdraw(payer, receipt)
        case wire.CancelAllUnfreezeV2Contract():
            return staking.cancel_unfreezes(payer, receipt)
        case wire.WithdrawBalanceContract():
            return voting.claim(payer, receipt)
        case wire.AccountPermissionUpdateContract():
            return permissions.update(payer, operation, receipt)
        case _:
            raise Unsupported(f"{type(operation).__name__} is not modelled")
    return receipt


def _pay_up_front(payer: Payer, transaction: Transaction, block: Block, *, activates: bool = False) -> Receipt:
    """The receipt includes the fee for activating an account, which is taken later, with the amount."""
    if activates:
        billing.check_activation_size(transaction, payer.chain)
    net = payer.use_bandwidth(transaction.billed_bytes, activates)
    fee_sun = net.fee_sun + billing.multisig_and_memo_fee_sun(transaction, payer.chain)
    payer.burn(fee_sun)
    if activates:
        fee_sun += billing.activation_fee_sun(payer.chain)
    return Receipt(transaction.txid, block.number, block.time_ms, fee_sun, net.usage, net.fee_sun)


def _transfer(payer: Payer, transaction: Transaction, operation: wire.TransferContract, block: Block) -> Applied:
    world, amount_sun = payer.world, operation.amount
    to = valid_address(operation.to_address, "Invalid toAddress!")
    activates = to != payer.address and not world.exists(to)
    receipt = _pay_up_front(payer, transaction, block, activates=activates)
    if to == payer.address:
        raise invalid("Cannot transfer TRX to yourself.")
    if amount_sun <= 0:
        raise invalid("Amount must be greater than 0.")
    if not activates:
        _check_recipient(payer, to)
    debit_sun = amount_sun + (billing.activation_fee_sun(payer.chain) if activates else 0)
    if debit_sun > MAX_LONG:
        raise invalid("long overflow")
    if debit_sun > payer.balance_sun:
        raise invalid("Validate TransferContract error, balance is not sufficient.")

    world.balances[payer.address] = payer.balance_sun - debit_sun
    world.balances[to] = amount_sun + (0 if activates else world.balance(to))
    if activates:
        world.accounts[to] = Account.opened(to, payer.time_ms)
    return Applied(receipt, ((payer.address, to, amount_sun),), created_account=activates)


def _create_account(
    payer: Payer, transaction: Transaction, operation: wire.AccountCreateContract, block: Block
) -> Applied:
    receipt, fee_sun = _pay_up_front(payer, transaction, block, activates=True), billing.activation_fee_sun(payer.chain)
    if fee_sun > payer.balance_sun:
        raise invalid("Validate CreateAccountActuator error, insufficient fee.")
    address = valid_address(operation.account_address, "Invalid account address")
    if payer.world.exists(address):
        raise invalid("Account has existed")
    payer.burn(fee_sun)
    payer.world.accounts[address], payer.world.balances[address] = Account.opened(address, payer.time_ms), 0
    return Applied(receipt, created_account=True)


def _check_recipient(payer: Payer, to: Address) -> None:
    refuses_all, refuses_version_1 = payer.chain["getForbidTransferToContract"], payer.chain["getAllowTvmCompatibleEvm"]
    contract = payer.world.contract(to) if refuses_all or refuses_version_1 else None
    if contract and refuses_all:
        raise invalid("Cannot transfer TRX to a smartContract.")
    if contract and contract.version == 1:
        raise invalid(
            "Cannot transfer TRX to a smartContract which version is one. Instead please use TriggerSmartContract "
        )
