import re
from fractions import Fraction

from tests.support.providers.base import ProviderServer, require

_STATES = {"pending": "allocating", "delivered": "active", "failed": "refunded", "ended": "reclaimed"}
_ORDER_FIELDS = {"client_order_id", "resource", "amount", "tier", "receiver", "activate", "max_price_sun"}
_ITEM_FIELDS = _ORDER_FIELDS - {"client_order_id"} | {"bandwidth"}
_FEE = Fraction(105, 100)  # `price_sun` includes it; the price list does not.


class TEnergyServer(ProviderServer):
    kind, prefix, order_path, batch_path = "tenergy", "/v1", "/orders", "/batches"
    minimum, maximum = 32_000, 3_000_000
    id_lifetime_seconds = 24 * 3_600
    errors = {
        "invalid": (400, 2001),
        "key": (401, 1002),
        "signature": (401, 1002),
        "clock": (401, 1003),
        "replayed": (401, 1009),
        "inactive": (422, 3004),
        "cap": (422, 3006),
        "conflict": (409, 3010),
        "funds": (402, 4001),
        "stock": (503, 5001),
        "missing": (404, 3001),
        "no batch": (404, 3001),
        "twice": (400, 2006),
        "internal": (500, 9000),
    }

    def error_body(self, code, reason):
        return {"error": {"code": code, "slug": reason, "message": reason, "retryable": False}}

    def route(self, call, path):
        match call.method, path.split("/")[1:]:
            case "GET", ["prices"]:
                items = [self._item(resource) for resource in ("energy", "bandwidth")]
                return 200, {"network": "mainnet", "items": items, "activation": {"price_sun": 1_200_000}}
            case "GET", ["estimate"]:
                return 200, self._estimate(call.query)
        self.check_hmac(call, "X-API-KEY", "X-API-TIMESTAMP", "X-API-SIGN")
        signatures = [earlier.headers["X-API-SIGN"] for earlier in self.calls]
        require(signatures.count(call.headers["X-API-SIGN"]) == 1, "replayed")
        match call.method, path.split("/")[1:]:
            case "GET", ["balance"]:
                return 200, {"balance_sun": self.balance_sun + 7, "reserved_sun": 7, "available_sun": self.balance_sun}
            case "POST", ["orders"]:
                return self._order(call)
            case "GET", ["orders", name] if name.startswith("cid:"):
                return 200, _show(self.find(client_id=name.removeprefix("cid:")))
            case "GET", ["orders", name]:
                return 200, _show(self.find(id=name))
            case "POST", ["batches"]:
                return self._batch(call)
            case "GET", ["batches", name] if name.startswith("cid:"):
                return 200, _show_batch(name.removeprefix("cid:"), self.find_batch(name.removeprefix("cid:"))[1])
        return None

    def _item(self, resource):
        return {
            "resource": resource,
            "tier": "1h",
            "available": self.stock,
            "min_amount": self.minimum_of(resource),
            "max_amount": self.maximum,
            "price_sun_per_unit": self.unit_price_sun(resource) / _FEE,
        }

    def _estimate(self, query):
        require(query.get("tier") == "1h" and query.get("amount", "").isdecimal())
        resource, amount = query.get("resource"), int(query["amount"])
        self.check_size(resource, amount)
        total_sun = self.total_sun(resource, amount)
        return {
            "unit_price_sun": self.unit_price_sun(resource),
            "energy_amount_sun": total_sun,
            "activate_amount_sun": 0,
            "total_amount_sun": total_sun,
        }

    def _order(self, call):
        fields = call.json
        require(set(fields) == _ORDER_FIELDS and fields["tier"] == "1h" and fields["activate"] is False)
        require(re.fullmatch(r"[A-Za-z0-9._:-]{1,64}", fields["client_order_id"]))
        if first := self.replayed(fields["client_order_id"]):
            require(first.terms == call.body, "conflict")
            return 200, _show(first)
        resource, amount = fields["resource"], fields["amount"]
        require(type(fields["max_price_sun"]) is int)
        require(self.total_sun(resource, amount) <= fields["max_price_sun"], "cap")
        return 201, _show(self.accept(fields["client_order_id"], resource, amount, fields["receiver"], terms=call.body))

    def _batch(self, call):
        fields = call.json
        require(set(fields) == {"client_batch_id", "defaults", "items"} and 0 < len(fields["items"]) <= 100)
        name, items = fields["client_batch_id"], [fields["defaults"] | item for item in fields["items"]]
        require(re.fullmatch(r"[A-Za-z0-9._:-]{1,64}", name))
        if name in self.batches:
            require(self.batches[name][0] == call.body, "conflict")
            return 200, _show_batch(name, self.batches[name][1])
        for item in items:
            require(set(item) == _ITEM_FIELDS and (item["resource"], item["tier"]) == ("energy", "1h"))
            require(item["activate"] is False and item["bandwidth"] is False and type(item["max_price_sun"]) is int)
        require(len({item["receiver"] for item in items}) == len(items), "twice")
        rows = {i["receiver"]: self.accept_row(name, i["amount"], i["receiver"], i["max_price_sun"]) for i in items}
        self.batches[name] = call.body, rows
        return 202, _show_batch(name, dict.fromkeys(rows))


def _show_batch(name, rows):
    items = [{"receiver": receiver, **_show_row(row)} for receiver, row in rows.items()]
    return {"id": f"bat_{name}", "client_batch_id": name, "items": items}


def _show_row(order):
    if order is None:
        return {"status": "queued", "order_ids": [], "delegate_hashes": [], "failure": None}
    if isinstance(order, str):
        status = "insufficient_funds" if order == "funds" else "failed"
        return {"status": status, "charged_amount_sun": 0, "failure": {"slug": order}}
    done = "completed" if order.delivered == order.amount else "partial"
    return {
        "status": {"pending": "processing", "failed": "failed"}.get(order.state, done),
        "amount": order.amount,
        "delivered_amount": order.delivered,
        "charged_amount_sun": 0 if order.state == "failed" else order.total_sun,
        "order_ids": [order.id],
        "delegate_hashes": [order.txid] if order.txid else [],
    }


def _show(order):
    return {
        "id": order.id,
        "client_order_id": order.client_id,
        "status": _STATES[order.state],
        "amount": order.amount,
        "delivered_amount": order.delivered,
        "partial": 0 < order.delivered < order.amount,
        "total_amount_sun": order.total_sun,
        "refunded_amount_sun": order.total_sun if order.state == "failed" else 0,
        "delegate_hashes": [order.txid] if order.txid else [],
        "failure": None,
    }
