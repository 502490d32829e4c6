"""What a chain says about itself: blocks, parameters, and the receipts of transactions."""

from collections.abc import Mapping
from dataclasses import dataclass

from tronplan.tron.address import ZERO_ADDRESS, Address

BLOCK_MS = 3_000
DAY_MS = 86_400_000
MAINNET_CHAIN_ID = 0x2B6653DC


@dataclass(frozen=True, slots=True)
class Block:
    number: int
    time_ms: int
    id: bytes = b""  # Empty for a block that is only looked ahead to.
    producer: Address = ZERO_ADDRESS
    parent_id: bytes = b""


@dataclass(frozen=True)
class Chain:
    """The rules in force for one maintenance cycle."""

    genesis_id: bytes
    parameters: Mapping[str, int]  # By the node's own keys, such as getEnergyFee.

    def __getitem__(self, key: str) -> int:
        """A node omits the parameters that it is too old to know; those are off."""
        return self.parameters.get(key, 0)

    @property
    def chain_id(self) -> int:
        return int.from_bytes(self.genesis_id[-4:])

    @property
    def energy_price_sun(self) -> int:
        return self["getEnergyFee"]

    @property
    def byte_price_sun(self) -> int:
        return self["getTransactionFee"]


@dataclass(frozen=True, slots=True)
class Log:
    address: Address
    topics: tuple[int, ...]
    data: bytes


@dataclass(frozen=True, slots=True)
class Receipt:
    """The bill and the result of one transaction, from a node or from our ledger."""

    txid: bytes
    block_number: int
    block_time_ms: int
    fee_sun: int = 0  # All that was burned: energy, bandwidth, activation, memo and multisig.
    net_usage: int = 0
    net_fee_sun: int = 0
    energy_total: int = 0
    energy_penalty: int = 0
    energy_from_stake: int = 0
    energy_from_origin: int = 0
    energy_fee_sun: int = 0
    vm_result: str | None = None  # None unless it called or deployed a contract.
    message: str = ""
    return_data: bytes = b""
    logs: tuple[Log, ...] = ()
    contract_address: Address | None = None
    paid_out_sun: int = 0  # Rewards, or unstaked TRX whose wait was over, that came into the balance.
    restaked_energy_sun: int = 0  # What a cancelled unstake put back.
    restaked_bandwidth_sun: int = 0

    @property
    def succeeded(self) -> bool:
        return self.vm_result in (None, "SUCCESS")
