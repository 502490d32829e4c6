import math
from fractions import Fraction

from tests.support.providers.base import KEY, ProviderServer, require

_DAY_SECONDS = 86_400


class TronSaveServer(ProviderServer):
    kind, prefix, order_path = "tronsave", "/v2", "/buy-resource"
    minimum = 64_001
    errors = {
        "invalid": (400, "INVALID_PARAMS"),
        "key": (401, "INVALID_API_KEY"),
        "funds": (400, "INTERNAL_BALANCE_ACCOUNT_TOO_LOW"),
        "stock": (400, "CANNOT_FULFILLED"),
        "twin": (400, "MUST_BE_WAIT_PREVIOUS_ORDER_FILLED"),
        "cap": (400, "PRICE_EXCEED_MAX_PRICE_REQUIRED"),
        "missing": (404, "NOT_FOUND"),
        "internal": (500, "INTERNAL"),
    }

    def error_body(self, code, reason):
        return {code: reason} if reason == "funds" else {"error": True, "message": f"TSAS:100 {code}"}

    def route(self, call, path):
        if (call.method, path) == ("POST", "/estimate-buy-resource"):
            resource, amount, seconds, total_sun = self._terms(call.json)
            terms = {"unitPrice": self.unit_price_sun(resource), "durationSec": seconds, "estimateTrx": total_sun}
            return _success({**terms, "availableResource": min(amount, self.stock)})
        require(call.headers["apikey"] == KEY, "key")
        match call.method, path.split("/")[1:]:
            case "GET", ["user-info"]:
                return _success({"balance": str(self.balance_sun)})
            case "POST", ["buy-resource"]:
                return _success({"orderId": self._order(call.json).id})
            case "GET", ["order", order_id]:
                return _success(_show(self.find(id=order_id)))
            case "GET", ["orders"]:
                page, size = int(call.query["page"]), int(call.query["pageSize"])
                shown = [_show(order) for order in self.listed()[page * size : (page + 1) * size]]
                return _success({"data": shown, "total": len(self.orders)})
        return None

    def _terms(self, fields):
        require(fields.get("resourceType") in ("ENERGY", "BANDWIDTH") and fields.get("unitPrice") == "MEDIUM")
        resource, amount = fields["resourceType"].lower(), fields.get("resourceAmount")
        seconds = fields.get("durationSec", 3 * _DAY_SECONDS)
        self.check_size(resource, amount)
        require(seconds >= 300)
        days = max(1, Fraction(seconds, _DAY_SECONDS))
        return resource, amount, seconds, math.ceil(self.unit_price_sun(resource) * amount * days)

    def _order(self, fields):
        resource, amount, seconds, total_sun = self._terms(fields)
        options, receiver = fields["options"], fields.get("receiver")
        require(options["onlyCreateWhenFulfilled"] is True and options["allowPartialFill"] is False)
        require(self.unit_price_sun(resource) < options["maxPriceAccepted"], "cap")
        unfilled = [(order.receiver, order.amount) for order in self.orders if order.state == "pending"]
        require(not options["preventDuplicateIncompleteOrders"] or (receiver, amount) not in unfilled, "twin")
        return self.accept(None, resource, amount, receiver, seconds=seconds, total_sun=total_sun)


def _success(data):
    return 200, {"error": False, "message": "Success", "data": data}


def _show(order):
    return {
        "id": order.id,
        "receiver": order.receiver,
        "resourceAmount": order.amount,
        "remainAmount": order.amount - order.delivered,
        "durationSec": order.seconds,
        "payoutAmount": order.total_sun * order.delivered // order.amount,
        "fulfilledPercent": 100 * order.delivered // order.amount,
        "delegates": [{"amount": order.delivered, "txid": order.txid}] if order.txid else [],
    }
