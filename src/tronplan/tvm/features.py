"""The feature switches. Those that every public network has had on since 2022 are taken as on."""

from typing import Annotated, NamedTuple, get_args, get_type_hints

from tronplan.tron.chain import Chain


class Features(NamedTuple):
    """Each with the chain parameter that switches it on."""

    shielded: Annotated[bool, "getAllowShieldedTRC20Transaction"]
    stake_v1: Annotated[bool, "getAllowTvmFreeze"]
    vote: Annotated[bool, "getAllowTvmVote"]
    compatible_evm: Annotated[bool, "getAllowTvmCompatibleEvm"]
    paid_memory_access: Annotated[bool, "getAllowHigherLimitForMaxCpuTimeOfOneTx"]
    stake_v2: Annotated[bool, "getUnfreezeDelayDays"]
    short_chain_id: Annotated[bool, "getAllowOptimizedReturnValueOfChainId"]
    dynamic_energy: Annotated[bool, "getAllowDynamicEnergy"]
    shanghai: Annotated[bool, "getAllowTvmShangHai"]
    energy_adjustment: Annotated[bool, "getAllowEnergyAdjustment"]
    cancun: Annotated[bool, "getAllowTvmCancun"]
    blob: Annotated[bool, "getAllowTvmBlob"]
    restricted_selfdestruct: Annotated[bool, "getAllowTvmSelfdestructRestriction"]
    osaka: Annotated[bool, "getAllowTvmOsaka"]

    @classmethod
    def of(cls, chain: Chain) -> "Features":
        return cls(*[bool(chain[key]) for key in _PARAMETER_KEYS])


_PARAMETER_KEYS = [get_args(hint)[1] for hint in get_type_hints(Features, include_extras=True).values()]
