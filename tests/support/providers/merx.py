import time
from datetime import UTC, datetime
from fractions import Fraction

from tests.support.providers.base import KEY, ProviderServer, require
from tronplan.tron.amounts import to_whole

_STATES = {"pending": "EXECUTING", "delivered": "FILLED", "failed": "FAILED", "ended": "FILLED"}
_SECONDS = 3_600


class MerxServer(ProviderServer):
    """`seller` fills every order, at `price_sun`. The others are listed with their price and stock."""

    kind, prefix, order_path = "merx", "/api/v1", "/orders"
    id_lifetime_seconds = 24 * 3_600
    seller = "sohu"
    other_sellers = {"netts": (90, 5_000_000), "feee": (5, 0)}
    wrapped = True
    order_calls_a_minute = 10
    errors = {
        "invalid": (400, "VALIDATION_ERROR"),
        "address": (400, "INVALID_ADDRESS"),
        "funds": (400, "INSUFFICIENT_FUNDS"),
        "size": (400, "BELOW_MINIMUM_ORDER"),
        "key": (401, "UNAUTHORIZED"),
        "missing": (404, "ORDER_NOT_FOUND"),
        "stock": (404, "PROVIDER_UNAVAILABLE"),
        "cap": (404, "PROVIDER_UNAVAILABLE"),
        "conflict": (409, "DUPLICATE_REQUEST"),
        "rate": (429, "RATE_LIMITED"),
        "internal": (500, "INTERNAL_ERROR"),
    }
    _counted = ()

    def error_body(self, code, reason):
        return {"error": {"code": code, "message": reason}}

    def route(self, call, path):
        answer = self._public(call, path) or self._private(call, path)
        return (answer[0], {"data": answer[1]}) if answer and self.wrapped else answer

    def _public(self, call, path):
        if (call.method, path) == ("GET", "/prices"):
            sellers = {**self.other_sellers, self.seller: (self.price_sun, self.stock)}
            return 200, [self._listing(name, *terms) for name, terms in sellers.items()]
        if (call.method, path) == ("GET", "/orders/preview"):
            require(call.query.get("resource") in ("ENERGY", "BANDWIDTH"))
            resource, amount = call.query["resource"].lower(), int(call.query["amount"])
            self.check_size(resource, amount)
            best = {
                "provider": self.seller,
                "price_sun": self.unit_price_sun(resource),
                "cost_trx": to_whole(self.total_sun(resource, amount), 6),
                "duration_sec": _SECONDS,
            }
            found = amount <= self.stock
            return 200, {"best": best if found else None, "fallbacks": [], "no_providers": not found}
        return None

    def _private(self, call, path):
        require(call.headers["X-API-Key"] == KEY, "key")
        if path.startswith("/orders"):
            self._counted = [*(moment for moment in self._counted if moment > time.time() - 60), time.time()]
            require(len(self._counted) <= self.order_calls_a_minute, "rate")
        match call.method, path.split("/")[1:]:
            case "GET", ["balance"]:
                return 200, {"trx": Fraction(self.balance_sun, 10**6), "usdt": 0, "trx_locked": 0}
            case "POST", ["orders"]:
                return self._order(call)
            case "GET", ["orders"]:
                require(int(call.query["limit"]) <= 100)
                return 200, {"orders": [self._show(order) for order in self.listed()], "total": len(self.orders)}
            case "GET", ["orders", order_id]:
                return 200, self._show(self.find(id=order_id))
        return None

    def _listing(self, name, price_sun, stock):
        bandwidth = [{"duration_sec": _SECONDS, "price_sun": self.bandwidth_price_sun}] if name == self.seller else []
        return {
            "provider": name,
            "energy_prices": [
                {"duration_sec": 300, "price_sun": 1},
                {"duration_sec": _SECONDS, "price_sun": price_sun},
            ],
            "bandwidth_prices": bandwidth,
            "available_energy": stock,
            "fetched_at": int(time.time()) - 20,
        }

    def _order(self, call):
        fields, client_id = call.json, call.headers["Idempotency-Key"] or ""
        require(0 < len(client_id) <= 64)
        if first := self.replayed(client_id):
            require(first.terms == call.body, "conflict")
            return 200, _receipt(first)
        require(fields["resource_type"] in ("ENERGY", "BANDWIDTH") and fields["order_type"] == "MARKET")
        require(fields["duration_sec"] == _SECONDS)
        resource = fields["resource_type"].lower()
        require(self.unit_price_sun(resource) <= fields["max_price_sun"], "cap")
        order = self.accept(client_id, resource, fields["amount"], fields["target_address"], terms=call.body)
        return 201, _receipt(order)

    def _show(self, order):
        fill = {"provider": self.seller, "amount": order.delivered, "cost_sun": order.total_sun, "verified": True}
        fill["tx_id" if self.wrapped else "delegation_tx"] = order.txid
        return {
            **_receipt(order),
            "status": _STATES[order.state],
            "target_address": order.receiver,
            "amount": order.amount,
            "total_cost_sun": order.total_sun if order.txid else None,
            "total_fee_sun": 0,
            "fills": [fill] if order.txid else [],
        }


def _receipt(order):
    return {"id": order.id, "status": "PENDING", "created_at": datetime.fromtimestamp(order.created, UTC).isoformat()}
