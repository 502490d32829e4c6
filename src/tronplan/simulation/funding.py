"""A sponsor's transactions to its senders, and what they do to a world. No I/O."""

from collections.abc import Sequence

from tronplan.ledger.apply import apply
from tronplan.ledger.world import World
from tronplan.model.plan import Funding
from tronplan.node.fork import Fork
from tronplan.simulation.script import Script
from tronplan.simulation.sending import signature_count
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS, Block
from tronplan.tron.crypto import SIGNATURE_BYTES
from tronplan.tron.transaction import Operation, Transaction

FUNDING_BYTES = 270  # About what a transfer of a few TRX takes.
_AMPLE_SUN = 2**60


def operation(sponsor: Address, funding: Funding) -> Operation:
    """A transfer activates too, but would leave its amount behind."""
    if funding.amount_sun:
        return transaction.transfer(sponsor, funding.receiver, funding.amount_sun)
    return transaction.create_account(sponsor, funding.receiver)


def send_all(
    world: World, script: Script, fundings: Sequence[Funding], block: Block, fork: Fork
) -> tuple[list[int], int]:
    """The fee of each, and the TRX that the sponsor lacks for them all."""
    sponsor, fees_sun = script.sender, []
    signatures = [bytes(SIGNATURE_BYTES)] * signature_count(world, script.names.signers, sponsor, script.permission_id)
    world.balances[sponsor] = world.balance(sponsor) + _AMPLE_SUN
    for funding in fundings:
        if not funding.amount_sun and world.exists(funding.receiver):  # A guess, or someone has just paid it.
            fees_sun.append(0)
            continue
        sent = Transaction.build(
            operation(sponsor, funding),
            reference_block_id=fork.head.id,
            expiration_ms=block.time_ms,
            timestamp_ms=block.time_ms,
            permission_id=script.permission_id,
        ).signed_with(signatures)
        fees_sun.append(apply(world, sent, block, block.time_ms - BLOCK_MS, fork.chain).receipt.fee_sun)
    left_sun = world.balance(sponsor) - _AMPLE_SUN
    world.balances[sponsor] = max(0, left_sun)
    return fees_sun, max(0, -left_sun)
