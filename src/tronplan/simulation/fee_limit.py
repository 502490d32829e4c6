"""The default fee limit: the simulated energy, and room for what others can change before the step lands.

It caps rented energy too, so it is sized from the whole need. An illegal opcode or a timeout burns all of it, so it
is kept near that need.
"""

from tronplan.ledger.world import World
from tronplan.model.plan import INEXACT_MARGIN_PERCENT, Route
from tronplan.node.fork import Fork
from tronplan.tron.address import Address
from tronplan.tron.chain import Chain

MARGIN_PERCENT = 10
NEW_SLOT_ENERGY = 15_000  # What a write costs more once the slot has dropped to zero.
ORACLE_ENERGY = 45_000  # A pool's first trade in a block writes two price accumulators.
STIPEND_ENERGY = 2_300  # Charged and given back, so the peak can be above the total.
FACTOR_UNIT = 10_000


def storage_room(fork: Fork, before: World, written: World) -> int:
    """One new slot for each contract written to, unless the step already pays for one there."""
    has_new_slot: dict[Address, bool] = {}
    with fork.probing():
        for (address, slot), value in written.slots.items():
            has_new_slot[address] = has_new_slot.get(address, False) or bool(
                value and not before.storage(address, slot)
            )
    contracts = [written.contract(address) for address, is_new in has_new_slot.items() if not is_new]
    return sum(_new_slot_energy(contract.energy_factor) for contract in contracts if contract)


def unknown_storage_room(chain: Chain) -> int:
    return _new_slot_energy(chain["getDynamicEnergyMaxFactor"])


def derive(energy: int, room_energy: int, route: Route | None, chain: Chain, *, exact: bool) -> int:
    percent = MARGIN_PERCENT if exact else INEXACT_MARGIN_PERCENT
    pools = len(route.path) - 1 if route else 0
    limit = energy + energy * percent // 100 + room_energy + pools * ORACLE_ENERGY + STIPEND_ENERGY
    return min(limit * chain.energy_price_sun, chain["getMaxFeeLimit"])


def _new_slot_energy(factor: int) -> int:
    return NEW_SLOT_ENERGY * (FACTOR_UNIT + factor) // FACTOR_UNIT
