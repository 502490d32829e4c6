from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ResourceCode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BANDWIDTH: _ClassVar[ResourceCode]
    ENERGY: _ClassVar[ResourceCode]
BANDWIDTH: ResourceCode
ENERGY: ResourceCode

class Transaction(_message.Message):
    __slots__ = ("raw_data", "signature")
    RAW_DATA_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    raw_data: Raw
    signature: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, raw_data: _Optional[_Union[Raw, _Mapping]] = ..., signature: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ("raw_data", "signature")
    RAW_DATA_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    raw_data: bytes
    signature: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, raw_data: _Optional[bytes] = ..., signature: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Raw(_message.Message):
    __slots__ = ("ref_block_bytes", "ref_block_num", "ref_block_hash", "expiration", "data", "contract", "scripts", "timestamp", "fee_limit")
    REF_BLOCK_BYTES_FIELD_NUMBER: _ClassVar[int]
    REF_BLOCK_NUM_FIELD_NUMBER: _ClassVar[int]
    REF_BLOCK_HASH_FIELD_NUMBER: _ClassVar[int]
    EXPIRATION_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_FIELD_NUMBER: _ClassVar[int]
    SCRIPTS_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    FEE_LIMIT_FIELD_NUMBER: _ClassVar[int]
    ref_block_bytes: bytes
    ref_block_num: int
    ref_block_hash: bytes
    expiration: int
    data: bytes
    contract: _containers.RepeatedCompositeFieldContainer[Contract]
    scripts: bytes
    timestamp: int
    fee_limit: int
    def __init__(self, ref_block_bytes: _Optional[bytes] = ..., ref_block_num: _Optional[int] = ..., ref_block_hash: _Optional[bytes] = ..., expiration: _Optional[int] = ..., data: _Optional[bytes] = ..., contract: _Optional[_Iterable[_Union[Contract, _Mapping]]] = ..., scripts: _Optional[bytes] = ..., timestamp: _Optional[int] = ..., fee_limit: _Optional[int] = ...) -> None: ...

class Contract(_message.Message):
    __slots__ = ("type", "parameter", "Permission_id")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    PARAMETER_FIELD_NUMBER: _ClassVar[int]
    PERMISSION_ID_FIELD_NUMBER: _ClassVar[int]
    type: int
    parameter: Parameter
    Permission_id: int
    def __init__(self, type: _Optional[int] = ..., parameter: _Optional[_Union[Parameter, _Mapping]] = ..., Permission_id: _Optional[int] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ("type_url", "value")
    TYPE_URL_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    type_url: str
    value: bytes
    def __init__(self, type_url: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class AccountCreateContract(_message.Message):
    __slots__ = ("owner_address", "account_address", "type")
    class AccountType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        Normal: _ClassVar[AccountCreateContract.AccountType]
        AssetIssue: _ClassVar[AccountCreateContract.AccountType]
        Contract: _ClassVar[AccountCreateContract.AccountType]
    Normal: AccountCreateContract.AccountType
    AssetIssue: AccountCreateContract.AccountType
    Contract: AccountCreateContract.AccountType
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    ACCOUNT_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    account_address: bytes
    type: AccountCreateContract.AccountType
    def __init__(self, owner_address: _Optional[bytes] = ..., account_address: _Optional[bytes] = ..., type: _Optional[_Union[AccountCreateContract.AccountType, str]] = ...) -> None: ...

class AccountPermissionUpdateContract(_message.Message):
    __slots__ = ("owner_address", "owner", "witness", "actives")
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    WITNESS_FIELD_NUMBER: _ClassVar[int]
    ACTIVES_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    owner: Permission
    witness: Permission
    actives: _containers.RepeatedCompositeFieldContainer[Permission]
    def __init__(self, owner_address: _Optional[bytes] = ..., owner: _Optional[_Union[Permission, _Mapping]] = ..., witness: _Optional[_Union[Permission, _Mapping]] = ..., actives: _Optional[_Iterable[_Union[Permission, _Mapping]]] = ...) -> None: ...

class Permission(_message.Message):
    __slots__ = ("type", "id", "permission_name", "threshold", "parent_id", "operations", "keys")
    class PermissionType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        Owner: _ClassVar[Permission.PermissionType]
        Witness: _ClassVar[Permission.PermissionType]
        Active: _ClassVar[Permission.PermissionType]
    Owner: Permission.PermissionType
    Witness: Permission.PermissionType
    Active: Permission.PermissionType
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PERMISSION_NAME_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    PARENT_ID_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    type: Permission.PermissionType
    id: int
    permission_name: str
    threshold: int
    parent_id: int
    operations: bytes
    keys: _containers.RepeatedCompositeFieldContainer[Key]
    def __init__(self, type: _Optional[_Union[Permission.PermissionType, str]] = ..., id: _Optional[int] = ..., permission_name: _Optional[str] = ..., threshold: _Optional[int] = ..., parent_id: _Optional[int] = ..., operations: _Optional[bytes] = ..., keys: _Optional[_Iterable[_Union[Key, _Mapping]]] = ...) -> None: ...

class Key(_message.Message):
    __slots__ = ("address", "weight")
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    address: bytes
    weight: int
    def __init__(self, address: _Optional[bytes] = ..., weight: _Optional[int] = ...) -> None: ...

class TransferContract(_message.Message):
    __slots__ = ("owner_address", "to_address", "amount")
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TO_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    to_address: bytes
    amount: int
    def __init__(self, owner_address: _Optional[bytes] = ..., to_address: _Optional[bytes] = ..., amount: _Optional[int] = ...) -> None: ...

class TriggerSmartContract(_message.Message):
    __slots__ = ("owner_address", "contract_address", "call_value", "data", "call_token_value", "token_id")
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    CALL_VALUE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    CALL_TOKEN_VALUE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_ID_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    contract_address: bytes
    call_value: int
    data: bytes
    call_token_value: int
    token_id: int
    def __init__(self, owner_address: _Optional[bytes] = ..., contract_address: _Optional[bytes] = ..., call_value: _Optional[int] = ..., data: _Optional[bytes] = ..., call_token_value: _Optional[int] = ..., token_id: _Optional[int] = ...) -> None: ...

class CreateSmartContract(_message.Message):
    __slots__ = ("owner_address", "new_contract", "call_token_value", "token_id")
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    NEW_CONTRACT_FIELD_NUMBER: _ClassVar[int]
    CALL_TOKEN_VALUE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_ID_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    new_contract: SmartContract
    call_token_value: int
    token_id: int
    def __init__(self, owner_address: _Optional[bytes] = ..., new_contract: _Optional[_Union[SmartContract, _Mapping]] = ..., call_token_value: _Optional[int] = ..., token_id: _Optional[int] = ...) -> None: ...

class SmartContract(_message.Message):
    __slots__ = ("origin_address", "contract_address", "abi", "bytecode", "call_value", "consume_user_resource_percent", "name", "origin_energy_limit", "code_hash", "trx_hash", "version")
    ORIGIN_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    CONTRACT_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    ABI_FIELD_NUMBER: _ClassVar[int]
    BYTECODE_FIELD_NUMBER: _ClassVar[int]
    CALL_VALUE_FIELD_NUMBER: _ClassVar[int]
    CONSUME_USER_RESOURCE_PERCENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_ENERGY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    CODE_HASH_FIELD_NUMBER: _ClassVar[int]
    TRX_HASH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    origin_address: bytes
    contract_address: bytes
    abi: Abi
    bytecode: bytes
    call_value: int
    consume_user_resource_percent: int
    name: str
    origin_energy_limit: int
    code_hash: bytes
    trx_hash: bytes
    version: int
    def __init__(self, origin_address: _Optional[bytes] = ..., contract_address: _Optional[bytes] = ..., abi: _Optional[_Union[Abi, _Mapping]] = ..., bytecode: _Optional[bytes] = ..., call_value: _Optional[int] = ..., consume_user_resource_percent: _Optional[int] = ..., name: _Optional[str] = ..., origin_energy_limit: _Optional[int] = ..., code_hash: _Optional[bytes] = ..., trx_hash: _Optional[bytes] = ..., version: _Optional[int] = ...) -> None: ...

class Abi(_message.Message):
    __slots__ = ("entrys",)
    class Entry(_message.Message):
        __slots__ = ("anonymous", "constant", "name", "inputs", "outputs", "type", "payable", "stateMutability")
        class EntryType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = ()
            UnknownEntryType: _ClassVar[Abi.Entry.EntryType]
            Constructor: _ClassVar[Abi.Entry.EntryType]
            Function: _ClassVar[Abi.Entry.EntryType]
            Event: _ClassVar[Abi.Entry.EntryType]
            Fallback: _ClassVar[Abi.Entry.EntryType]
            Receive: _ClassVar[Abi.Entry.EntryType]
            Error: _ClassVar[Abi.Entry.EntryType]
        UnknownEntryType: Abi.Entry.EntryType
        Constructor: Abi.Entry.EntryType
        Function: Abi.Entry.EntryType
        Event: Abi.Entry.EntryType
        Fallback: Abi.Entry.EntryType
        Receive: Abi.Entry.EntryType
        Error: Abi.Entry.EntryType
        class StateMutabilityType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
            __slots__ = ()
            UnknownMutabilityType: _ClassVar[Abi.Entry.StateMutabilityType]
            Pure: _ClassVar[Abi.Entry.StateMutabilityType]
            View: _ClassVar[Abi.Entry.StateMutabilityType]
            Nonpayable: _ClassVar[Abi.Entry.StateMutabilityType]
            Payable: _ClassVar[Abi.Entry.StateMutabilityType]
        UnknownMutabilityType: Abi.Entry.StateMutabilityType
        Pure: Abi.Entry.StateMutabilityType
        View: Abi.Entry.StateMutabilityType
        Nonpayable: Abi.Entry.StateMutabilityType
        Payable: Abi.Entry.StateMutabilityType
        class Param(_message.Message):
            __slots__ = ("indexed", "name", "type")
            INDEXED_FIELD_NUMBER: _ClassVar[int]
            NAME_FIELD_NUMBER: _ClassVar[int]
            TYPE_FIELD_NUMBER: _ClassVar[int]
            indexed: bool
            name: str
            type: str
            def __init__(self, indexed: _Optional[bool] = ..., name: _Optional[str] = ..., type: _Optional[str] = ...) -> None: ...
        ANONYMOUS_FIELD_NUMBER: _ClassVar[int]
        CONSTANT_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        INPUTS_FIELD_NUMBER: _ClassVar[int]
        OUTPUTS_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        PAYABLE_FIELD_NUMBER: _ClassVar[int]
        STATEMUTABILITY_FIELD_NUMBER: _ClassVar[int]
        anonymous: bool
        constant: bool
        name: str
        inputs: _containers.RepeatedCompositeFieldContainer[Abi.Entry.Param]
        outputs: _containers.RepeatedCompositeFieldContainer[Abi.Entry.Param]
        type: Abi.Entry.EntryType
        payable: bool
        stateMutability: Abi.Entry.StateMutabilityType
        def __init__(self, anonymous: _Optional[bool] = ..., constant: _Optional[bool] = ..., name: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[Abi.Entry.Param, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Abi.Entry.Param, _Mapping]]] = ..., type: _Optional[_Union[Abi.Entry.EntryType, str]] = ..., payable: _Optional[bool] = ..., stateMutability: _Optional[_Union[Abi.Entry.StateMutabilityType, str]] = ...) -> None: ...
    ENTRYS_FIELD_NUMBER: _ClassVar[int]
    entrys: _containers.RepeatedCompositeFieldContainer[Abi.Entry]
    def __init__(self, entrys: _Optional[_Iterable[_Union[Abi.Entry, _Mapping]]] = ...) -> None: ...

class FreezeBalanceV2Contract(_message.Message):
    __slots__ = ("owner_address", "frozen_balance", "resource")
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    FROZEN_BALANCE_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    frozen_balance: int
    resource: ResourceCode
    def __init__(self, owner_address: _Optional[bytes] = ..., frozen_balance: _Optional[int] = ..., resource: _Optional[_Union[ResourceCode, str]] = ...) -> None: ...

class UnfreezeBalanceV2Contract(_message.Message):
    __slots__ = ("owner_address", "unfreeze_balance", "resource")
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    UNFREEZE_BALANCE_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    unfreeze_balance: int
    resource: ResourceCode
    def __init__(self, owner_address: _Optional[bytes] = ..., unfreeze_balance: _Optional[int] = ..., resource: _Optional[_Union[ResourceCode, str]] = ...) -> None: ...

class WithdrawExpireUnfreezeContract(_message.Message):
    __slots__ = ("owner_address",)
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    def __init__(self, owner_address: _Optional[bytes] = ...) -> None: ...

class CancelAllUnfreezeV2Contract(_message.Message):
    __slots__ = ("owner_address",)
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    def __init__(self, owner_address: _Optional[bytes] = ...) -> None: ...

class WithdrawBalanceContract(_message.Message):
    __slots__ = ("owner_address",)
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    def __init__(self, owner_address: _Optional[bytes] = ...) -> None: ...

class VoteWitnessContract(_message.Message):
    __slots__ = ("owner_address", "votes", "support")
    class Vote(_message.Message):
        __slots__ = ("vote_address", "vote_count")
        VOTE_ADDRESS_FIELD_NUMBER: _ClassVar[int]
        VOTE_COUNT_FIELD_NUMBER: _ClassVar[int]
        vote_address: bytes
        vote_count: int
        def __init__(self, vote_address: _Optional[bytes] = ..., vote_count: _Optional[int] = ...) -> None: ...
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    SUPPORT_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    votes: _containers.RepeatedCompositeFieldContainer[VoteWitnessContract.Vote]
    support: bool
    def __init__(self, owner_address: _Optional[bytes] = ..., votes: _Optional[_Iterable[_Union[VoteWitnessContract.Vote, _Mapping]]] = ..., support: _Optional[bool] = ...) -> None: ...

class DelegateResourceContract(_message.Message):
    __slots__ = ("owner_address", "resource", "balance", "receiver_address", "lock", "lock_period")
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    BALANCE_FIELD_NUMBER: _ClassVar[int]
    RECEIVER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    LOCK_FIELD_NUMBER: _ClassVar[int]
    LOCK_PERIOD_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    resource: ResourceCode
    balance: int
    receiver_address: bytes
    lock: bool
    lock_period: int
    def __init__(self, owner_address: _Optional[bytes] = ..., resource: _Optional[_Union[ResourceCode, str]] = ..., balance: _Optional[int] = ..., receiver_address: _Optional[bytes] = ..., lock: _Optional[bool] = ..., lock_period: _Optional[int] = ...) -> None: ...

class UnDelegateResourceContract(_message.Message):
    __slots__ = ("owner_address", "resource", "balance", "receiver_address")
    OWNER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    BALANCE_FIELD_NUMBER: _ClassVar[int]
    RECEIVER_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    owner_address: bytes
    resource: ResourceCode
    balance: int
    receiver_address: bytes
    def __init__(self, owner_address: _Optional[bytes] = ..., resource: _Optional[_Union[ResourceCode, str]] = ..., balance: _Optional[int] = ..., receiver_address: _Optional[bytes] = ...) -> None: ...

class BlockHeaderRaw(_message.Message):
    __slots__ = ("timestamp", "txTrieRoot", "parentHash", "number", "witness_address", "version")
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    TXTRIEROOT_FIELD_NUMBER: _ClassVar[int]
    PARENTHASH_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    WITNESS_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    timestamp: int
    txTrieRoot: bytes
    parentHash: bytes
    number: int
    witness_address: bytes
    version: int
    def __init__(self, timestamp: _Optional[int] = ..., txTrieRoot: _Optional[bytes] = ..., parentHash: _Optional[bytes] = ..., number: _Optional[int] = ..., witness_address: _Optional[bytes] = ..., version: _Optional[int] = ...) -> None: ...
