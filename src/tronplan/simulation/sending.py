"""Makes a simulated step's transaction, as large as it will be sent, and applies it in the step's block."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from tronplan.ledger.accounts import Source
from tronplan.ledger.apply import Applied, apply
from tronplan.ledger.world import World
from tronplan.model import quorum
from tronplan.model.run import SignedAhead
from tronplan.model.view import Prepared
from tronplan.simulation.view import ForkView
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS
from tronplan.tron.crypto import SIGNATURE_BYTES
from tronplan.tron.transaction import Transaction

MAX_STEP_OPCODES = 2_000_000

Signers = Mapping[tuple[Address, int], Collection[Address]]  # As `Names.signers`.


def signature_count(source: Source, signers: Signers, account: Address, permission_id: int) -> int:
    permission, here = source.permission(account, permission_id), signers.get((account, permission_id))
    return quorum.signature_count(permission.weights, permission.threshold, here) if permission else 1


@dataclass(frozen=True)
class Sender:
    view: ForkView
    number: int
    memo: str | None
    permission_id: int
    ahead: SignedAhead | None = None

    @cached_property
    def signature_count(self) -> int:
        signer = self.view.sender, self.permission_id
        signers = {signer: self.ahead.keys} if self.ahead else self.view.names.signers
        return signature_count(self.view.source, signers, *signer)

    def transaction(self, prepared: Prepared, fee_limit_sun: int) -> Transaction:
        head = self.view.fork.head
        return Transaction.build(
            prepared.operation,
            reference_block_id=head.id,
            expiration_ms=self.view.time_ms + 60_000,
            timestamp_ms=head.time_ms + self.number,
            fee_limit_sun=fee_limit_sun,
            memo=(self.memo or "").encode(),
            permission_id=self.permission_id,
        ).signed_with([bytes(SIGNATURE_BYTES)] * self.signature_count)

    def apply(self, layer: World, transaction: Transaction, prepared: Prepared, *, trace: bool = False) -> Applied:
        block = self.view.block
        return apply(
            layer,
            transaction,
            block,
            block.time_ms - BLOCK_MS,
            self.view.fork.chain,
            trace=trace,
            max_opcodes=MAX_STEP_OPCODES,
            taken_as_signed=prepared.permit_digest,
        )
