"""The networks that are built in. A `[networks.NAME]` table of the same name changes only what it sets."""

from typing import Any

from tronplan.config import sandbox_accounts

SANDBOX = "sandbox"
EMBEDDED_URL = "http://sandbox.invalid"  # Never looked up: requests to it are answered in this process.
TRONGRID_RATE_WITH_KEY = 15
TRONGRID_RATE_WITHOUT_KEY = 3

CHAIN_IDS = {"mainnet": 0x2B6653DC, "nile": 0xCD8690DC, "shasta": 0x94A9059E}

# On mainnet, and at the same addresses on the sandbox.
V2_ROUTER = "TNJVzGqKBWkJxJB5XYSqGAwUTV15U24pPq"
FORMER_V2_ROUTER = "TKzxdSv2FZKQrEqkKVgp5DcwEXBEKMg2Ax"
_SUNSWAP = {
    "v3_router": "TQAvWQpT9H916GckwWDJNhYZvQMkuRL7PN",
    "v3_quoter": "TLhZ48yfHygMLM2uZr87zJJusHjGen97gh",
    "v3_factory": "TThJt8zaJzJMhCEScH7zWKnp5buVZqys9x",
    "universal_router": "TQqgNg13s2DjvXhW1ky4v6TsR8wZGvb7Y4",
    "permit2": "TTJxU3P8rHycAyFY4kVtGNfmnMH4ezcuM9",
}
# A sandbox's file may be older than the newer router, so the one that every file has stays its `router`.
SANDBOX_ROUTERS = {"router": FORMER_V2_ROUTER, "other_routers": [V2_ROUTER], **_SUNSWAP}

# Of the built-in tokens, for a machine that has no node to ask.
DECIMALS = {
    "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t": 6,
    "TXDk8mbtRbXeYuMNS83CfKPaYYT8XWv9Hz": 18,
    "TNUC9Qb1rRpS5CbWLmNMxXBjyFoydXjWFR": 6,
}

PRESETS: dict[str, dict[str, Any]] = {
    SANDBOX: {
        "full_node": EMBEDDED_URL,
        **SANDBOX_ROUTERS,
        "tokens": {"USDT": sandbox_accounts.USDT, "USDD": sandbox_accounts.USDD, "WTRX": sandbox_accounts.WTRX},
        "note": sandbox_accounts.NOTE,
    },
    "mainnet": {
        "full_node": "https://api.trongrid.io",
        "router": V2_ROUTER,
        "other_routers": [FORMER_V2_ROUTER],
        "first_router": FORMER_V2_ROUTER,
        **_SUNSWAP,
        "tokens": {
            "USDT": "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t",
            "USDD": "TXDk8mbtRbXeYuMNS83CfKPaYYT8XWv9Hz",
            "WTRX": "TNUC9Qb1rRpS5CbWLmNMxXBjyFoydXjWFR",
        },
        "explorer": "https://tronscan.org/#/transaction/",
    },
    "nile": {
        "full_node": "https://nile.trongrid.io",
        "router": "TMn1qrmYUMSTXo9babrJLzepKZoPC7M6Sy",
        "v3_router": "TFkswj6rUfK3cQtFGzungCkNXxD2UCpEVD",
        "v3_quoter": "TUcM2gkpWEJxBpkweLdVoRp6DAUsw2vWR6",
        "v3_factory": "TUTGcsGDRScK1gsDPMELV2QZxeESWb1Gac",
        "universal_router": "TLmHD2TJoGVEMkGiE1JzSwd6CEPa8jXumJ",
        "permit2": "TYQuuhGbEMxF7nZxUHV3uHJxAVVAegNU9h",
        "tokens": {
            "USDT": "TXYZopYRdj2D9XRtbG411XZZ3kM5VkAeBf",
            "USDD": "TGjgvdTWWrybVLaVeFqSyVqJQWjxqRYbaK",
            "WTRX": "TYsbWxNnyTgsZaTFaue9hqpxkU3Fkco94a",
        },
        "explorer": "https://nile.tronscan.org/#/transaction/",
    },
    "shasta": {
        "full_node": "https://api.shasta.trongrid.io",
        "explorer": "https://shasta.tronscan.org/#/transaction/",
    },
}
