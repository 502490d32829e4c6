from tests.support.providers.base import KEY, SECRET, ProviderServer, require

_STATES = {
    "pending": ("PAYMENT_SUCCESS", "UNCONFIRMED"),
    "delivered": ("DELEGATE_SUCCESS", "DELEGATION_CONFIRMED"),
    "failed": ("DELEGATE_SUCCESS", "DELEGATION_CONFIRMED_FAIL"),
    "ended": ("DELEGATE_SUCCESS", "RECLAIM_CONFIRMED"),
}


class CatFeeServer(ProviderServer):
    kind, prefix, order_path = "catfee", "/v1", "/order"
    id_lifetime_seconds = 2 * 3_600
    errors = {
        "invalid": (200, 1),
        "key": (401, 100),
        "clock": (200, 102),
        "signature": (200, 101),
        "funds": (200, 201),
        "stock": (200, 202),
        "missing": (200, 112),
        "internal": (500, 9999),
    }

    def error_body(self, code, reason):
        return {"code": code, "msg": reason, "sub_code": "", "sub_msg": "", "data": None}

    def route(self, call, path):
        self.check_hmac(call, "CF-ACCESS-KEY", "CF-ACCESS-TIMESTAMP", "CF-ACCESS-SIGN")
        require(call.headers["Content-Type"] == "application/json" and not call.body)
        query = call.query
        match call.method, path.split("/")[1:]:
            case "GET", ["estimate"]:
                data = self.total_sun("energy", self._quantity(query))
            case "GET", ["account"]:
                data = {"balance": self.balance_sun, "api_key": KEY, "api_secret": SECRET}
            case "POST", ["order"]:
                client_id = query.get("client_order_id", "")
                require(0 < len(client_id) <= 64 and query.get("activate") == "false")
                order = self.replayed(client_id)
                data = _show(order or self.accept(client_id, "energy", self._quantity(query), query.get("receiver")))
            case "GET", ["order"]:
                data = _show(self.find(client_id=query.get("client_order_id")))
            case "GET", ["order", order_id]:
                data = _show(self.find(id=order_id))
            case _:
                return None
        return 200, {"code": 0, "msg": "", "sub_code": "", "sub_msg": "", "data": data}

    def _quantity(self, query):
        require(query.get("duration") == "1h" and query.get("quantity", "").isdecimal())
        self.check_size("energy", int(query["quantity"]))
        return int(query["quantity"])


def _show(order):
    status, confirm_status = _STATES[order.state]
    return {
        "id": order.id,
        "resource_type": "ENERGY",
        "receiver": order.receiver,
        "quantity": order.amount,
        "duration": 60,
        "pay_amount_sun": order.total_sun,
        "activate_amount_sun": 0,
        "status": status,
        "confirm_status": confirm_status,
        **({"delegate_hash": order.txid} if order.txid else {}),
    }
