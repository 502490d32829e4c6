"""Who and what is on the sandbox. Addresses are spelled out, since deriving them would load a slow library."""

from tronplan.tron.address import Address
from tronplan.tron.crypto import sha256

NOTE = "This is the sandbox: no real funds are involved, and its prices are made up."

# At their mainnet addresses, so that one intent runs on both networks.
USDT = Address.parse("TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t")
USDD = Address.parse("TXDk8mbtRbXeYuMNS83CfKPaYYT8XWv9Hz")
WTRX = Address.parse("TNUC9Qb1rRpS5CbWLmNMxXBjyFoydXjWFR")
ROUTER = Address.parse("TKzxdSv2FZKQrEqkKVgp5DcwEXBEKMg2Ax")
FACTORY = Address.parse("TKWJdrQkqHisa1X8HUdHEfREvTzw4pMAaY")
USDT_POOL = Address.parse("TFGDbUyP8xez44C76fin3bn3Ss6jugoUwJ")
CURRENT_V2_ROUTER = Address.parse("TNJVzGqKBWkJxJB5XYSqGAwUTV15U24pPq")
V3_FACTORY = Address.parse("TThJt8zaJzJMhCEScH7zWKnp5buVZqys9x")
V3_QUOTER = Address.parse("TLhZ48yfHygMLM2uZr87zJJusHjGen97gh")
V3_ROUTER = Address.parse("TQAvWQpT9H916GckwWDJNhYZvQMkuRL7PN")
UNIVERSAL_ROUTER = Address.parse("TQqgNg13s2DjvXhW1ky4v6TsR8wZGvb7Y4")
PERMIT2 = Address.parse("TTJxU3P8rHycAyFY4kVtGNfmnMH4ezcuM9")
V3_USDT_POOL = Address.parse("TSUUVjysXV8YqHytSNjfkNXnnB49QDvZpx")
V3_DEAR_USDT_POOL = Address.parse("TC9QmgR8MUwRCYe3kCLwH8MW2WtxiLd6AV")
V3_DOLLAR_POOL = Address.parse("TD3C3hcmRgTP42Sxv7XsT6fHbeX5eAryq6")
V3_THIN_USDD_POOL = Address.parse("TQmCycSAu5og67qA29KGQDpBbf7ShyzeSL")
ENERGY_MARKET = Address.parse("TU2MJ5Veik1LRAgjeSzEdvmDYx7mefJZvd")
ENERGY_MARKET_CODE = Address.parse("TNoHbPuBQrVanVf9qxUsSvHdB2eDkeDAKD")
ENERGY_MARKET_STAKE = Address.parse("TU3kjFuhtEo42tsCBtfYUAZxoqQ4yuSLQ5")

USDD_POOL = Address.parse("TFxsAABMgP5TBrizzWJV3tyxZkdDMQB1ug")
ENERGY_MARKET_OWNER = Address(b"\x41" + sha256(b"tronplan sandbox energy market")[:20])  # It has no key.
VAULT = Address.parse("TBG3peyU163sDwBSvPkub5Kd6D3fkJ1u42")
BLACKLISTED = Address.parse("TAPukAraz5vuLWfmRUKd6oMmFq1yJszdoe")  # On USDT's blacklist.

_ACCOUNTS = (
    "TJ3LqV2wtCrjoa6yQ8FuNnuYMAsmRYeKEE",
    "TVYSSKvQNzmokFAuU9gNg8umdLJHFkqmPZ",
    "TTL44YCFuNon7ofcYBZSvdvxzAWKPVeFmu",
    "TSyT5D71id1zLB2e7iEpGoJ4St2Bd3iGiM",
    "TYCrt8NVGVBvae5pgDnU7mC9FWhyskFp6R",
    "TYDkusriff3EC6L7Rjzoda2UJek9tgEvKs",
    "TXy8gwYsGG8hCipZjj1kpz2Xhv9mCkFRtg",
    "TDsWUyJoLxBQt1dew4AjgSktbz2naKZkJm",
    "TXDAAH3KHRBx5pVAcYMzu3sKoqiH9YTFN1",
    "TX9Wp2E2basFGGjddVBvH44QCs3zKbJWFK",
    "TCzDh33AtxDYdRaAvos6DdVrE4nz66cHtB",
)
ACCOUNT_COUNT = len(_ACCOUNTS)
MARKET_MAKER = 4
STAKER = 5
UNIVERSAL_ROUTER_OWNER = 10

_PROVIDERS = {
    "sandbox-cheap": "TGAAxaPG789kpjgGDTGk9gQHLuYw3DnSk9",
    "sandbox-small": "TXNzr3e3qJrgr6cYuM2VfKgfMM97oZHJbL",
    "sandbox-bulk": "TSphaWcxbZoc5ceDGeAsrt6NmKrfAuAT7s",
}
PROVIDER_NAMES = tuple(_PROVIDERS)

# They can be voted for, and have no keys.
PRODUCERS = tuple(Address(b"\x41" + sha256(f"tronplan sandbox candidate {n}".encode())[:20]) for n in range(3))


def account_key(index: int) -> bytes:
    """Public by design: never send real funds to these accounts."""
    return sha256(f"tronplan sandbox {index}".encode())


def account_address(index: int) -> Address:
    return Address.parse(_ACCOUNTS[index])


def provider_key(name: str) -> bytes:
    return sha256(f"tronplan sandbox provider {name}".encode())


def provider_address(name: str) -> Address:
    return Address.parse(_PROVIDERS[name])
