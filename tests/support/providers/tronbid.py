from tests.support.providers.base import KEY, ProviderServer, require
from tronplan.tron.amounts import to_whole

_STATES = {"pending": "delegating", "delivered": "delegated", "failed": "failed", "ended": "delegated"}


class TronBidServer(ProviderServer):
    """`price_sun` is for an hour. A quarter of an hour costs 1 sun less."""

    kind, prefix, order_path = "tronbid", "/api/v2/quick-rent", "/orders"
    id_lifetime_seconds = 3_600
    packages = (524_000, 65_000, 1_048_000, 196_500, 131_000, 262_000)
    names_transactions = False
    errors = {
        "invalid": (400, "INVALID_REQUEST"),
        "key": (401, "UNAUTHORIZED"),
        "missing": (404, "NOT_FOUND"),
        "conflict": (409, "IDEMPOTENCY_CONFLICT"),
        "internal": (500, "INTERNAL"),
    }

    def error_body(self, code, reason):
        return {"error": code, "message": reason}

    def _routed(self, call):
        if (call.method, call.target) == ("GET", "/api/public/quick-rent/skus?resource_type=energy"):
            skus = [
                {"energy_amount": str(amount), "duration_minutes": minutes, "price_trx": self._trx(amount, minutes)}
                for amount in self.packages
                for minutes in (15, 60)
            ]
            return 200, {"skus": skus}
        return super()._routed(call)

    def route(self, call, path):
        require(call.headers["Authorization"] == f"Bearer {KEY}", "key")
        match call.method, path.split("/")[1:]:
            case "GET", ["balance"]:
                return 200, {"balance_trx": str(to_whole(self.balance_sun, 6))}
            case "POST", ["quote"]:
                amount, minutes = self._package(call.json)
                available = amount <= self.stock
                return 200, {"price_trx": self._trx(amount, minutes), "available": available, "expires_in_sec": 30}
            case "POST", ["orders"]:
                return 200, self._order(call)
            case "GET", ["orders", order_id]:
                return 200, _show(self.find(id=order_id))
        return None

    def _order(self, call):
        fields = call.json
        (amount, minutes), client_id = self._package(fields), fields.get("idempotency_key", "")
        require(8 <= len(client_id) <= 128 and fields.get("payment_mode") == "balance")
        if first := self.replayed(client_id):
            require(first.terms == call.body, "conflict")
            return _show(first) | {"duplicate": True}
        terms = {"seconds": minutes * 60, "total_sun": self._sun(amount, minutes), "terms": call.body}
        return _show(self.accept(client_id, "energy", amount, fields["target_address"], **terms))

    def _sun(self, amount, minutes):
        return self.total_sun("energy", amount) - amount * (minutes == 15)

    def _trx(self, amount, minutes):
        return str(to_whole(self._sun(amount, minutes), 6))

    def _package(self, fields):
        require(fields.get("energy_amount") in self.packages and fields.get("duration_minutes") in (15, 60), "size")
        return fields["energy_amount"], fields["duration_minutes"]


def _show(order):
    return {
        "id": order.id,
        "status": _STATES[order.state],
        "amount_trx": str(to_whole(order.total_sun, 6)),
        "energy_amount": order.amount,
        "effective_energy_amount": order.delivered or None,
        "duplicate": False,
        "error_code": None,
    }
