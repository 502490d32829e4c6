"""The feature switches. Those that every public network has had on since 2022 are taken as on."""

from typing import NamedTuple

from tronplan.tron.chain import Chain


class Features(NamedTuple):
    shielded: bool
    stake_v1: bool
    vote: bool
    compatible_evm: bool
    paid_memory_access: bool
    stake_v2: bool
    short_chain_id: bool
    dynamic_energy: bool
    shanghai: bool
    energy_adjustment: bool
    cancun: bool
    blob: bool
    restricted_selfdestruct: bool
    osaka: bool

    @classmethod
    def of(cls, chain: Chain) -> "Features":
        value = chain.parameters.get
        return cls(
            shielded=bool(value("getAllowShieldedTRC20Transaction")),
            stake_v1=bool(value("getAllowTvmFreeze")),
            vote=bool(value("getAllowTvmVote")),
            compatible_evm=bool(value("getAllowTvmCompatibleEvm")),
            paid_memory_access=bool(value("getAllowHigherLimitForMaxCpuTimeOfOneTx")),
            stake_v2=bool(value("getUnfreezeDelayDays")),
            short_chain_id=bool(value("getAllowOptimizedReturnValueOfChainId")),
            dynamic_energy=bool(value("getAllowDynamicEnergy")),
            shanghai=bool(value("getAllowTvmShangHai")),
            energy_adjustment=bool(value("getAllowEnergyAdjustment")),
            cancun=bool(value("getAllowTvmCancun")),
            blob=bool(value("getAllowTvmBlob")),
            restricted_selfdestruct=bool(value("getAllowTvmSelfdestructRestriction")),
            osaka=bool(value("getAllowTvmOsaka")),
        )
