"""The networks that are built in. A `[networks.NAME]` table of the same name changes only what it sets."""

from typing import Any

from tronplan.config import sandbox_accounts

SANDBOX = "sandbox"
EMBEDDED_URL = "http://sandbox.invalid"  # Never looked up: requests to it are answered in this process.
TRONGRID_RATE_WITH_KEY = 15
TRONGRID_RATE_WITHOUT_KEY = 3

CHAIN_IDS = {"mainnet": 0x2B6653DC, "nile": 0xCD8690DC, "shasta": 0x94A9059E}

PRESETS: dict[str, dict[str, Any]] = {
    SANDBOX: {
        "full_node": EMBEDDED_URL,
        "router": sandbox_accounts.ROUTER,
        "tokens": {"USDT": sandbox_accounts.USDT, "USDD": sandbox_accounts.USDD, "WTRX": sandbox_accounts.WTRX},
        "note": sandbox_accounts.NOTE,
    },
    "mainnet": {
        "full_node": "https://api.trongrid.io",
        "router": "TKzxdSv2FZKQrEqkKVgp5DcwEXBEKMg2Ax",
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
