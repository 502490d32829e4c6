import re
import time
from fractions import Fraction

from tests.support.providers.base import KEY, ProviderServer, require

PUBLIC_IP = "192.0.2.7"  # Only ever the text of a header.
_TERMS = {"/order1h": (3_600, 3_000_000), "/order5m": (300, 650_000)}
_ACTIVATION_SUN = 1_100_000


class NettsServer(ProviderServer):
    """A repeated key buys again, since nothing says for how long it would not."""

    kind, prefix, order_path = "netts", "/apiv2", "/order1h"
    minimum, maximum = 61_000, 3_000_000
    short_price_sun = None  # For five minutes. With None, that term is in no price list.
    errors = {
        "invalid": (400, 1003),
        "key": (401, -1),
        "funds": (403, 1004),
        "rate": (429, 429),
        "stock": (503, 5003),
        "internal": (500, 5000),
    }
    priced_at = 0
    activations = 0

    def settings(self, **changes):
        return super().settings(**{"public_ip": PUBLIC_IP, **changes})

    def environment(self, name=None):
        return super().environment(name) | {f"TRONPLAN_{(name or self.kind).upper()}_PUBLIC_IP": PUBLIC_IP}

    def error_body(self, code, reason):
        return {"detail": {"code": code, "msg": reason}}

    def admit(self, receiver):
        """It takes an order for an account that does not exist, and charges for that. The delegation is left out."""
        if self._staker and not self._staker.knows(receiver):
            self.activations, self.delivery = self.activations + 1, "claimed"
            self.balance_sun -= _ACTIVATION_SUN

    def route(self, call, path):
        require((call.headers["X-API-KEY"], call.headers["X-Real-IP"]) == (KEY, PUBLIC_IP), "key")
        match call.method, path:
            case "GET", "/pricing":
                require(time.time() - self.priced_at >= 60, "rate")
                self.priced_at = time.time()
                prices = {"energy_1h": self.price_sun, "energy_5m": self.short_price_sun}
                services = {name: _schedule(price) for name, price in prices.items() if price}
                return 200, {"success": True, "data": {"services": services}}
            case "GET", "/userinfo":
                return 200, {"status": "success", "stats": {"balance": Fraction(self.balance_sun, 10**6)}}
            case "POST", "/order1h" | "/order5m":
                return 200, {"detail": {"code": 10_000, "data": self._order(call, *_TERMS[path])}}
        return None

    def _order(self, call, seconds, most):
        amount, client_id = call.json.get("amount"), call.headers["X-Idempotency-Key"] or ""
        require(re.fullmatch("[0-9a-f]{64}", client_id) and type(amount) is int and amount <= most)
        total_sun = amount * self.short_price_sun if seconds == 300 else None
        receiver = call.json.get("receiveAddress")
        order = self.accept(client_id, "energy", amount, receiver, seconds=seconds, total_sun=total_sun)
        paid = Fraction(order.total_sun, 10**6)
        return {"orderId": order.id, "hash": order.txid, "energy": order.delivered, "paidTRX": paid}

    def _is_order(self, call):
        return call.method == "POST" and call.path.removeprefix(self.prefix) in _TERMS


def _schedule(price_sun):
    return {"periods": [{"is_current": False, "price": 1}, {"is_current": True, "price": price_sun}]}
