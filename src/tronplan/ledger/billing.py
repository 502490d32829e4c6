"""Who pays for a transaction's bytes and energy, and from what: stake, the free allowance, or burned TRX."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from tronplan.ledger import resources
from tronplan.ledger.accounts import Account
from tronplan.ledger.outcome import Applied, Rejected
from tronplan.ledger.world import World
from tronplan.tron.address import Address
from tronplan.tron.chain import Chain
from tronplan.tron.crypto import SIGNATURE_BYTES
from tronplan.tron.transaction import RESULT_BYTES, Transaction
from tronplan.tvm.state import Contract

_DEFAULT_ENERGY_PRICE_SUN = 100
_DEFAULT_ORIGIN_ENERGY_LIMIT = 10_000_000


class NetBill(NamedTuple):
    usage: int
    fee_sun: int


class EnergyBill(NamedTuple):
    from_stake: int
    from_origin: int
    fee_sun: int


class EnergyBudget(NamedTuple):
    """The energy that a call may use, fixed before it runs."""

    limit: int
    payer_staked: int
    origin: Address | None = None  # Only if it has a share to pay.
    origin_percent: int = 0
    origin_most: int = 0


@dataclass(slots=True)
class Payer:
    """The owner of a transaction, at the time of the parent block. It has an account in `world`."""

    world: World
    address: Address
    time_ms: int
    chain: Chain

    @property
    def slot(self) -> int:
        return resources.slot_of(self.time_ms)

    @property
    def account(self) -> Account:
        return self.world.account(self.address) or Account()

    @property
    def balance_sun(self) -> int:
        return self.world.balance(self.address)

    def burn(self, amount_sun: int) -> None:
        if amount_sun:
            left_sun = self.balance_sun - amount_sun
            if left_sun < 0:
                raise Rejected("BANDWITH_ERROR", "Account resource insufficient error.")
            self.world.balances[self.address] = left_sun

    def use_bandwidth(self, size: int, activates: bool) -> NetBill:
        """The first source that covers all the bytes pays. The caller burns the fee."""
        account, chain, slot = self.account, self.chain, self.slot
        usage = size * chain["getCreateNewAccountBandwidthRate"] if activates else size
        staked = 0
        if account.bandwidth.usable_stake_sun:
            staked = resources.bandwidth_left(account, self.world.pool("bandwidth"), chain, slot)
        bill = NetBill(usage, 0)
        if usage <= staked:
            account = replace(account, bandwidth=resources.spend(account.bandwidth, usage, slot))
        elif activates:
            bill = NetBill(0, chain["getCreateAccountFee"])
        elif size <= resources.free_bandwidth_left(account, chain, slot):
            account = resources.spend_free(account, size, slot)
        else:
            bill = NetBill(0, size * chain.byte_price_sun)
        self.world.accounts[self.address] = replace(account, last_operation_ms=self.time_ms)
        return bill

    def energy_budget(self, fee_limit_sun: int, value_sun: int, contract: Contract | None) -> EnergyBudget:
        """`fee_limit` caps staked energy too. The called contract's origin may add to what the payer brings."""
        price_sun = self._energy_price_sun
        staked = self.staked_energy(self.account)
        limit = min(staked + max(0, self.balance_sun - value_sun) // price_sun, fee_limit_sun // price_sun)
        if contract is None or contract.user_percent >= 100 or contract.origin == self.address:
            return EnergyBudget(limit, staked)
        origin = self.world.account(contract.origin)
        if origin is None:
            return EnergyBudget(limit, staked)
        user_percent = max(0, contract.user_percent)
        most = min(self.staked_energy(origin), contract.origin_energy_limit or _DEFAULT_ORIGIN_ENERGY_LIMIT)
        added = min(most, limit * (100 - user_percent) // user_percent) if user_percent else most
        return EnergyBudget(limit + added, staked, contract.origin, 100 - user_percent, most)

    def use_energy(self, budget: EnergyBudget, total: int, succeeded: bool) -> EnergyBill:
        """Stake pays first, and the origin never burns. The caller burns the fee."""
        from_origin = min(total * budget.origin_percent // 100, budget.origin_most)
        from_stake = min(total - from_origin, budget.payer_staked)
        if total > 0:
            if budget.origin:
                self._spend_energy(budget.origin, from_origin, succeeded)
            self._spend_energy(self.address, from_stake, succeeded)
        return EnergyBill(from_stake, from_origin, (total - from_origin - from_stake) * self._energy_price_sun)

    def _spend_energy(self, address: Address, amount: int, succeeded: bool) -> None:
        account = self.world.account(address)
        if account is not None:
            # A call that succeeds keeps the recovery that java-tron did before running it, and so rounds twice.
            meter = resources.recovered(account.energy, self.slot) if succeeded else account.energy
            meter = resources.spend(meter, amount, self.slot)
            self.world.accounts[address] = replace(account, energy=meter, last_operation_ms=self.time_ms)

    def staked_energy(self, account: Account) -> int:
        if not account.energy.usable_stake_sun:
            return 0
        return resources.energy_left(account, self.world.pool("energy"), self.chain, self.slot)

    @property
    def _energy_price_sun(self) -> int:
        return self.chain.energy_price_sun or _DEFAULT_ENERGY_PRICE_SUN


def check_activation_size(transaction: Transaction, chain: Chain) -> None:
    size = transaction.billed_bytes - RESULT_BYTES - SIGNATURE_BYTES * max(1, len(transaction.signatures))
    most = chain["getMaxCreateAccountTxSize"]
    if most and size > most:
        raise Rejected(
            "TOO_BIG_TRANSACTION_ERROR",
            f"Too big new account transaction, TxId {transaction.txid.hex()}, "
            f"the size is {size} bytes, maxTxSize {most}",
        )


def multisig_and_memo_fee_sun(transaction: Transaction, chain: Chain) -> int:
    multisig_sun = chain["getMultiSignFee"] if len(transaction.signatures) > 1 else 0
    return multisig_sun + (chain["getMemoFee"] if transaction.raw.data else 0)


def activation_fee_sun(chain: Chain) -> int:
    return chain["getCreateNewAccountFeeInSystemContract"]


def rebill(world: World, transaction: Transaction, applied: Applied, parent_time_ms: int, chain: Chain) -> int:
    """The sun that a transaction which has already run would burn in another world. Only the payer's meters move."""
    payer, receipt = Payer(world, transaction.owner, parent_time_ms, chain), applied.receipt
    burned_sun = payer.use_bandwidth(transaction.billed_bytes, applied.created_account).fee_sun
    burned_sun += multisig_and_memo_fee_sun(transaction, chain)
    if applied.created_account:
        burned_sun += activation_fee_sun(chain)
    if share := receipt.energy_total - receipt.energy_from_origin:
        burned_sun += payer.use_energy(
            EnergyBudget(share, payer.staked_energy(payer.account)), share, receipt.succeeded
        ).fee_sun
    return burned_sun
