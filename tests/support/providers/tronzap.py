import hashlib

from tests.support.providers.base import KEY, SECRET, ProviderServer, require
from tronplan.tron.amounts import to_whole

_STATES = {"pending": "pending", "delivered": "success", "failed": "failed", "ended": "success"}


class TronZapServer(ProviderServer):
    kind, prefix, order_path = "tronzap", "/v1", "/transaction/new"
    minimum, maximum = 50_000, 3_000_000
    money_as_text = False
    list_price_sun = 38  # For those with no key.
    errors = {
        "key": (401, 1),
        "signature": (200, 1),
        "invalid": (400, 2),
        "funds": (200, 6),
        "address": (400, 10),
        "size": (400, 11),
        "missing": (404, 20),
        "inactive": (400, 24),
        "stock": (503, 35),
        "internal": (500, 500),
    }

    def error_body(self, code, reason):
        return {"code": code, "error": reason, "key": reason, "request_id": "r1"}

    def route(self, call, path):
        require(call.method == "POST" and isinstance(call.json, dict))
        if path == "/direct-recharge-info":
            rate = {"min_energy": self.minimum, "max_energy": self.maximum}
            return 200, {"code": 0, "result": {"rates": [{**rate, "price": self._trx(self.list_price_sun * 1_000)}]}}
        require(call.headers["Authorization"] == f"Bearer {KEY}", "key")
        require(call.headers["X-Signature"] == hashlib.sha256(call.body + SECRET.encode()).hexdigest(), "signature")
        fields = call.json
        match path:
            case "/services":
                result = {resource: [self._tier(resource)] for resource in ("energy", "bandwidth")}
            case "/calculate":
                require(fields.get("address") and fields.get("duration") == 1)
                self.check_size("energy", fields.get("amount"))
                total = self._trx(self.total_sun("energy", fields["amount"]))
                result = {"amount": fields["amount"], "price": total, "activation_fee": 0, "total": total}
            case "/balance":
                result = {"balance": self._trx(self.balance_sun)}
            case "/transaction/new":
                service, params = fields["service"], fields["params"]
                require(params.get("duration") == 1 and not params.get("activate_address"))
                amount = params["amounts"].get(service)
                result = self._show(self.accept(fields["external_id"], service, amount, params["address"]))
            case "/transaction/check":
                require(len(fields) == 1)
                order = self.find(id=fields["id"]) if "id" in fields else self.find(client_id=fields["external_id"])
                result = self._show(order)
            case _:
                return None
        return 200, {"code": 0, "result": result}

    def _trx(self, sun):
        return (str if self.money_as_text else float)(to_whole(sun, 6))

    def _tier(self, resource):
        limits = {"min_amount": self.minimum_of(resource), "max_amount": self.maximum}
        return {"duration": 1, **limits, "price": self._trx(self.total_sun(resource, 1_000))}

    def _show(self, order):
        return {
            "id": order.id,
            "external_id": order.client_id,
            "service": order.resource,
            "status": _STATES[order.state],
            "amount": self._trx(order.total_sun),
            "hash": order.txid or "",
        }
