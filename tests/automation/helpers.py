"""Rules' documents, a lasting worker inside the test's process, and a receiver for its notices."""

import time
from contextlib import contextmanager

from tests.support.proxy import Proxy, answer
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, WatchfulSigner, send_trx
from tronplan.client import loop
from tronplan.config.loading import load_config
from tronplan.config.sandbox_accounts import PROVIDER_NAMES, USDT, account_key
from tronplan.operations.service import Service

TRX = USDT_UNIT = 1_000_000
SECRET = "example-signing-secret"
EVERY_SECOND = {"type": "schedule", "cron": "* * * * * *"}
YEARLY = {"type": "schedule", "cron": "0 0 1 7 *"}


def order(trigger, *steps, total=("100 TRX",), **constraints):
    action = {"type": "execute_intent", "params": {"steps": list(steps or [send_trx(NON_HOLDER, "1 TRX")])}}
    budget = {"max_total_spend": list(total)} if total else {}
    return {"trigger": trigger, "action": action, "constraints": budget | constraints}


def monitor(monitor_type, constraints=None, **config):
    config = {name: str(value) if name == "address" else value for name, value in config.items()}
    return {"monitor_type": monitor_type, "config": config} | ({"constraints": constraints} if constraints else {})


def run(coroutine):
    """On the library's loop, which is the one that DBOS is launched on in this process."""
    return loop.submit(coroutine).result(120)


@contextmanager
def working(signer=None):
    service = Service(load_config(), signer=signer, engine="lasting")
    run(service.__aenter__())
    try:
        yield service
    finally:
        run(service.__aexit__())


def robbed_signer(chain, amount):
    """A signer whose wallet loses so much USDT just before its first signature, when no simulation can see it."""
    chain.call(account_key(0), USDT, "approve(address,uint256)", HOLDER, amount)
    taking = (account_key(1), USDT, "transferFrom(address,address,uint256)", WALLET, HOLDER, amount)
    return WatchfulSigner(before_1=lambda: chain.call(*taking))


class Office:
    """A stage with one webhook channel, `ops`, and a client that runs no engine."""

    def __init__(self, stage, hook):
        self.stage, self.chain, self.hook, self.client = stage, stage.chain, hook, None
        stage.set_environment(OPS_SECRET=SECRET)
        self.configure()

    def configure(self, tables="", *, top="check_seconds = 1", url=None):
        channel = f'[channels.ops]\nwebhook = "{self.hook.url}/notices"\nsecret_env = "OPS_SECRET"'
        self.stage.configure(f"{channel}\n{tables}", top=top, url=url)
        self.close()
        self.client = self.stage.client(run_engine=False)

    def close(self):
        if self.client:
            self.client.close()

    def until(self, condition, what):
        return self.chain.wait_until(lambda: condition() or time.sleep(0.15), what)

    def history(self, rule, *events):
        """Oldest first."""
        found = reversed(self.client.get_rule(rule.id, limit=1000).history)
        return [event for event in found if not events or event.event in events]

    def events(self, rule, *events):
        return [event.event for event in self.history(rule, *events)]

    def await_event(self, rule, event, count=1):
        return self.until(lambda: self.history(rule, event)[count - 1 :], f"{event} of {rule.id}")[0]

    def await_status(self, rule, status):
        self.until(lambda: self.client.get_rule(rule.id).status == status, f"{rule.id} to be {status}")
        return self.client.get_rule(rule.id)

    def await_checks(self):
        """Until all rules have been read twice more: a monitor sees a change only at a check of all."""
        witness = self.client.create_monitor(monitor("price_alert", resource_type="bandwidth", above_sun=5_000))
        self.until(lambda: self.client.get_rule(witness.id).condition_holds is False, "a first reading")
        for price_sun, event in ((9_000, "alert"), (1_200, "cleared")):
            self.set_prices(price_sun, "bandwidth")
            self.await_event(witness, event)
        self.client.cancel_monitor(witness.id)

    def set_prices(self, price_sun, resource="energy"):
        for name in PROVIDER_NAMES:
            self.stage.sandbox.set_provider(name, resource, price_sun=price_sun)

    def notices(self, subject):
        sent = (request.json for request in self.hook.seen("/notices"))
        return [notice for notice in sent if subject in (notice["data"].get("rule_id") or notice["data"]["plan_id"])]

    def await_notice(self, subject, event):
        return self.until(lambda: [n for n in self.notices(subject) if n["event"] == event], event)[0]


@contextmanager
def opened(stage):
    with Proxy(stage.url) as hook:
        hook.on("/notices", answer({}))
        office = Office(stage, hook)
        try:
            yield office
        finally:
            office.close()
