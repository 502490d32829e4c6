"""The models of a rule's document, with no node: their schemas, and the mistakes that span their objects."""

import json
import re

import pytest

from tronplan.automation.parse.monitor import MonitorRequest, parse_monitor
from tronplan.automation.parse.order import StandingOrderRequest, parse_order
from tronplan.automation.parse.section import RuleScope
from tronplan.errors import ConfigError
from tronplan.model.names import Names
from tronplan.tron.address import Address

ALI = str(Address.from_word(7))
DAILY = {"type": "schedule", "cron": "0 9 * * *"}
BUDGET = {"max_total_spend": ["100 TRX"]}


def no_wallet(written):
    if written is None:
        raise ConfigError("there is no wallet")
    return Address.parse(written)


def mistakes(document):
    problems = []
    parse = parse_order if "trigger" in document else parse_monitor
    parse(document, RuleScope(Names({}, None), no_wallet, lambda written: None, ["ops"]), problems)
    return {problem.field: problem.message for problem in problems}


def test_the_schemas_offer_the_fields_of_every_type_and_only_their_first_spellings():
    order, monitor = StandingOrderRequest.json_schema(), MonitorRequest.json_schema()
    shared = {"name", "from", "channels", "constraints"}
    assert (order["required"], order["properties"].keys()) == (["trigger", "action"], {"trigger", "action", *shared})
    assert monitor["properties"].keys() == {"monitor_type", "config", *shared}
    trigger = order["properties"]["trigger"]["properties"]
    assert trigger.keys() == {"type", "cron", "timezone", "threshold_sun", "resource_type", "threshold", "address"}
    assert trigger["threshold_sun"] == {"type": "number", "description": "price_*: sun for one unit"}
    assert monitor["properties"]["constraints"] == order["properties"]["constraints"]
    assert not re.search(r'\$ref|"title"|"null"', json.dumps([order, monitor]))


def described(description):
    for kind, names in re.findall(r"(\w+): \{(.*?)\}", re.sub(r" \(.*?\)", "", description)):
        yield kind, dict.fromkeys(re.findall(r"\w+", names.replace("and/or", "")), "?")


def test_each_field_that_a_description_names_is_known():
    params = StandingOrderRequest.json_schema()["properties"]["action"]["properties"]["params"]["description"]
    config = MonitorRequest.json_schema()["properties"]["config"]["description"]
    documents = [{"trigger": DAILY, "action": {"type": kind, "params": each}} for kind, each in described(params)]
    documents += [{"monitor_type": kind, "config": each} for kind, each in described(config)]
    assert len(documents) == 9
    for document in documents:
        assert not [message for message in mistakes(document).values() if "unknown field" in message]


@pytest.mark.parametrize(
    ("document", "field", "advised"),
    [
        (
            {"trigger": DAILY, "action": {"type": "buy_resource", "params": {"amount": 1}}, "constraints": BUDGET},
            "from",
            {"from": ALI},
        ),
        (
            {"monitor_type": "delegation_expiry", "config": {"auto_renew": True}, "constraints": BUDGET},
            "from",
            {"from": ALI},
        ),
        ({"monitor_type": "delegation_expiry"}, "config.address", {"config": {"address": ALI}}),
    ],
)
def test_a_missing_wallet_is_reported_at_the_field_that_mends_it(document, field, advised):
    assert mistakes(document) == {field: "there is no wallet"}
    assert mistakes(document | advised) == {}


def test_a_missing_budget_and_wallet_are_reported_though_required_fields_are_wrong():
    document = {"trigger": {"type": "schedule"}, "action": {"type": "buy_resource", "params": {"amount": 0}}}
    assert list(mistakes(document)) == ["trigger.cron", "action.params.amount", "constraints", "from"]


def test_an_intent_may_hold_any_name():
    steps = [{"action": "buy_energy", "params": {"amount": 1}}]
    action = {"type": "execute_intent", "params": {"steps": steps, "keys": 1, "_steps": 1}}
    document = {"trigger": DAILY, "action": action, "constraints": BUDGET, "from": ALI}
    assert list(mistakes(document)) == ["action.params.keys", "action.params._steps"]
