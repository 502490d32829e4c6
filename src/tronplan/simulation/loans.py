"""The two kinds of loan, each with its two transactions and what they do to a world. No I/O."""

from dataclasses import dataclass, field, replace

from tronplan.ledger import resources
from tronplan.ledger.accounts import Account, Delegation
from tronplan.ledger.apply import apply
from tronplan.ledger.billing import Payer
from tronplan.ledger.outcome import invalid
from tronplan.ledger.world import World
from tronplan.market import justlend
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.chain import BLOCK_MS, Block, Chain
from tronplan.tron.crypto import SIGNATURE_BYTES
from tronplan.tron.transaction import Operation, Resource, Transaction

RETURN_BYTES = 390  # The most that a return to a market takes.
_AMPLE_SUN = 2**60


@dataclass(frozen=True)
class Loan:
    signer: Address
    permission_id: int
    receiver: Address
    resource: Resource
    stake_sun: int
    signature_count: int = field(default=1, kw_only=True)

    def operation(self, *, back: bool) -> Operation:
        raise NotImplementedError

    def send(self, world: World, block: Block, chain: Chain, *, back: bool, held_seconds: int = 0) -> int:
        """Makes or undoes it in this block, and gives the cost. Raises Rejected."""
        raise NotImplementedError

    def as_transaction(self, block: Block, *, back: bool, fee_limit_sun: int = 0) -> Transaction:
        """As large as it will be sent."""
        return Transaction.build(
            self.operation(back=back),
            reference_block_id=block.number.to_bytes(8) + bytes(24),
            expiration_ms=block.time_ms,
            timestamp_ms=block.time_ms,
            fee_limit_sun=fee_limit_sun,
            permission_id=self.permission_id,
        ).signed_with([bytes(SIGNATURE_BYTES)] * self.signature_count)


@dataclass(frozen=True)
class StakeLoan(Loan):
    """A delegation from another of the operator's wallets."""

    def operation(self, *, back: bool) -> Operation:
        build = transaction.undelegate if back else transaction.delegate
        return build(self.signer, self.receiver, self.resource, self.stake_sun)

    def send(self, world: World, block: Block, chain: Chain, *, back: bool, held_seconds: int = 0) -> int:
        # A node is not asked what was delegated before, since none of that is taken back.
        world.delegations.setdefault((self.signer, self.receiver, self.resource), Delegation())
        return apply(
            world, self.as_transaction(block, back=back), block, block.time_ms - BLOCK_MS, chain
        ).receipt.fee_sun


@dataclass(frozen=True)
class MarketLoan(Loan):
    """A position at JustLend that the sender opens for itself. Its calls are billed by their known energy."""

    contract: Address
    deposit_sun: int
    terms: justlend.Terms
    run_seconds: int  # A simulation gives each step one block, and a run takes longer.

    def operation(self, *, back: bool) -> Operation:
        if back:
            return justlend.give_back(self.contract, self.signer, self.stake_sun)
        return justlend.rent(self.contract, self.signer, self.stake_sun, self.deposit_sun)

    def send(self, world: World, block: Block, chain: Chain, *, back: bool, held_seconds: int = 0) -> int:
        payer = Payer(world, self.signer, block.time_ms - BLOCK_MS, chain)
        out_sun, charge_sun = self.deposit_sun + kept_for_return_sun(chain), 0
        if back:
            counted = min(payer.staked_energy(payer.account), justlend.LIMIT_ENERGY)
            meter = resources.spend(payer.account.energy, counted, payer.slot)
            seconds = max(held_seconds, self.run_seconds)
            charge_sun = self.terms.charge_sun(self.stake_sun, seconds, meter, world.pool("energy"))
            charge_sun = min(charge_sun, self.deposit_sun)
            world.balances[self.signer] = payer.balance_sun + out_sun - charge_sun
        size = self.as_transaction(block, back=back, fee_limit_sun=fee_limit_sun(chain)).billed_bytes
        fee_sun = pay_for_call(payer, self.contract, size, self.terms.call_energy(back=back))
        if not back:
            payer.burn(out_sun)
        meter = payer.account.energy
        meter = replace(meter, delegated_in_sun=meter.delegated_in_sun + self.stake_sun * (-1 if back else 1))
        world.accounts[self.signer] = replace(payer.account, energy=meter)
        return fee_sun + charge_sun


def fee_limit_sun(chain: Chain) -> int:
    return justlend.LIMIT_ENERGY * chain.energy_price_sun


def kept_for_return_sun(chain: Chain) -> int:
    """No step may spend this, since a refund cannot pay for its own call."""
    return fee_limit_sun(chain) + RETURN_BYTES * chain.byte_price_sun


def call_fees_sun(
    world: World, head: Block, chain: Chain, wallet: Address, contract: Address, terms: justlend.Terms
) -> list[int]:
    """Of a rent and its return, all burned: whatever they take of the wallet's own resources, its steps then lack."""
    bare = World(world)
    bare.accounts[wallet], bare.balances[wallet] = Account(), _AMPLE_SUN
    return [
        pay_for_call(Payer(bare, wallet, head.time_ms, chain), contract, 0, terms.call_energy(back=back))
        + RETURN_BYTES * chain.byte_price_sun
        for back in (False, True)
    ]


def pay_for_call(payer: Payer, contract: Address, size: int, energy: int) -> int:
    """Bills a call that takes this energy, and gives what it burns. Raises Rejected if the payer lacks that."""
    net_sun = payer.use_bandwidth(size, activates=False).fee_sun
    payer.burn(net_sun)
    budget = payer.energy_budget(energy * payer.chain.energy_price_sun, 0, payer.world.contract(contract))
    if budget.limit < energy:
        raise invalid("it lacks the TRX for the call's energy")
    energy_sun = payer.use_energy(budget, energy, succeeded=True).fee_sun
    payer.burn(energy_sun)
    return net_sun + energy_sun
