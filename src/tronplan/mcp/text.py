"""A result as the text that a model reads: its JSON, less what a plan of one step would say twice.

A field that stays keeps its place and value. The structured content is always whole.
"""

import json
from typing import Any

Json = dict[str, Any]

# A field of the only step, and the total that it then equals.
_TOTALS = {
    "energy_required": "total_energy",
    "bandwidth_required": "total_bandwidth",
    "estimated_cost_trx": "total_cost_trx",
    "energy_used": "total_energy_used",
    "energy_predicted": "total_energy_used",
    "balance_changes": "balance_changes",
    "approvals": "approvals",
    "final": "final",
}
# What the status, the step or the orders say already.
_RESTATED = ("status", "step_count", "completed_steps", "failed_step", "failed_steps")
_RESTATED_ORDERS = ("resource_purchase", "total_energy_purchased")


def as_text(document: Json) -> str:
    name = "execution" if "execution" in document else "simulation"
    if isinstance(body := document.get(name), dict) and body.get("step_count") == len(body.get("steps", ())) == 1:
        same = {"job_status": document["status"]}
        document = _without(document, same) | {name: _body(body, document)}
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def _body(body: Json, report: Json) -> Json:
    (step,) = body["steps"]
    same = {name: body[name] for name in (*_RESTATED, *_RESTATED_ORDERS) if name in body}
    same |= {name: value for name, value in body.items() if name.endswith("_sun") and f"{name[:-4]}_trx" in body}
    shorter = _without(body, same | {"remaining_energy": body.get("energy_wasted")})
    shorter |= {"steps": [_step(step, body, report)], "orders": [_order(o, body, report) for o in body["orders"]]}
    if "hazards" in body:  # Their messages are among the warnings.
        shorter["hazards"] = [{"code": hazard["code"]} for hazard in body["hazards"]]
    if "balance_changes" in body:
        changes = [change for change in body["balance_changes"] if not _is_the_transfer(change, step, report)]
        shorter["balance_changes"] = [_without(c, {"delta": c["delta"], "symbol": c["symbol"]}) for c in changes]
        if not changes:
            del shorter["balance_changes"]
    return shorter


def _step(step: Json, body: Json, report: Json) -> Json:
    words = step["summary"].split()
    same = {name: body.get(total) for name, total in _TOTALS.items()} | {"error": report.get("error")}
    same |= {name: step[name] for name in ("to", "amount", "symbol", "token") if step.get(name) in words}
    if f"({step.get('to_name')})" in step["summary"]:
        same["to_name"] = step.get("to_name")
    if "message" in step and step["message"] in report.get("message", ""):
        same["message"] = step["message"]
    if step.get("simulated_success"):
        same["vm_result"] = "SUCCESS"
    return _without(step, same)


def _order(order: Json, body: Json, report: Json) -> Json:
    same = {"step": 1, "cost_sun": order["cost_sun"], "price": body["total_cost_trx"], "target_address": report["from"]}
    return _without(order, same)


def _is_the_transfer(change: Json, step: Json, report: Json) -> bool:
    """Whether the step's summary says just this."""
    sign = {report["from"]: "-", step.get("to"): "+"}.get(change["address"])
    is_same_token = "to" in step and change["token"] == step.get("token")
    return is_same_token and change["delta_text"] == f"{sign}{step.get('amount')} {step.get('symbol')}"


def _without(fields: Json, same: Json) -> Json:
    """Less the fields that have the value which `same` gives them."""
    return {name: value for name, value in fields.items() if name not in same or same[name] != value}
