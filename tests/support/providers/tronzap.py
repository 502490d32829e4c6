import hashlib

from tests.support.providers.base import KEY, SECRET, ProviderServer, require
from tronplan.tron.amounts import to_whole

_STATES = {"pending": "pending", "delivered": "success", "failed": "failed", "ended": "success"}


class TronZapServer(ProviderServer):
    kind, prefix, order_path, batch_path = "tronzap", "/v1", "/transaction/new", "/bulk/create"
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
        "no batch": (404, 90),
        "price changed": (200, 92),
        "too many": (400, 93),
        "no valid row": (200, 94),
    }

    def __init__(self, node_url=None, **switches):
        super().__init__(node_url, **switches)
        self._calculations = {}  # By id: the price, and the rows that were accepted.
        self._started = {}  # By calculation: our id.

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
            case "/bulk/calculate":
                result = self._calculate(fields)
            case "/bulk/create":
                result = self._create(fields)
            case "/bulk/report":
                lines = (self._line(*row) for row in self.find_batch(fields["external_id"]))
                return 200, "\n".join(["row,address,amount,status,reason,charged,transaction_id", *lines, ""])
            case _:
                return None
        return 200, {"code": 0, "result": result}

    def _calculate(self, fields):
        require((fields.get("resource"), fields.get("duration")) == ("energy", 1))
        require(len(fields["items"]) <= 10_000, "too many")
        accepted, rejected = {}, []
        for row, item in enumerate(fields["items"], 1):
            if item["address"] in accepted or not self.minimum <= item["amount"] <= self.maximum:
                reason = "duplicate" if item["address"] in accepted else "invalid_amount"
                rejected.append({"row": row, "address": item["address"], "reason": reason})
            else:
                accepted[item["address"]] = row, item["amount"]
        require(accepted, "no valid row")
        name = f"calculation-{len(self._calculations) + 1}"
        self._calculations[name] = self.price_sun, accepted
        total = self._trx(sum(self.total_sun("energy", amount) for _, amount in accepted.values()))
        return {"id": name, "status": "draft", "total_amount": total, "accepted": len(accepted), "rejected": rejected}

    def _create(self, fields):
        require(set(fields) == {"id", "external_id"})
        name = self._started.get(fields["id"], fields["external_id"])
        if name not in self.batches:
            require(fields["id"] in self._calculations, "no batch")
            price_sun, accepted = self._calculations[fields["id"]]
            require(price_sun == self.price_sun, "price changed")
            self._started[fields["id"]] = name
            self.batches[name] = [
                (row, address, amount, self.accept_row(name, amount, address))
                for address, (row, amount) in accepted.items()
            ]
        return {"id": fields["id"], "external_id": name, "status": "processing"}

    def _line(self, row, address, amount, order):
        if isinstance(order, str):
            outcome = "skipped,address_not_activated,," if order == "inactive" else f"failed,{order},,"
        elif order.state in ("delivered", "ended"):
            outcome = f"delivered,,{to_whole(order.total_sun, 6)},{order.id}"
        else:
            outcome = f"{order.state},,,"
        return f"{row},{address},{amount},{outcome}"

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
