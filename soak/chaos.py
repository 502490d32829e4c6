"""What goes wrong: between a worker and the node, on the chain, at the providers, and to the workers themselves."""

import itertools
import threading
import time
from collections import Counter

from soak.workers import NAME_HEADER
from tests.support.faults import broadcast_reply, dissenting, lagging, swallow, transaction_of
from tests.support.proxy import Drop, Reply, answer, lose_reply, lose_request
from tronplan.sandbox import blocks
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address

KILL_MOMENTS = ("after a broadcast", "any moment", "before a broadcast", "after an order", "any moment")
AIM_SECONDS = 4  # After so long, any moment will do.
UPSET_EVERY_SECONDS = 2
PAST_EXPIRY_SECONDS = 16
USUAL_PRICES_SUN = range(25, 35)
# Packages overshoot, so they win only if cheaper. Netts shows its price once a minute, and takes no cap.
PRICES_SUN = {"tronbid": range(20, 30), "netts": [27]}


def _is_delegation(transaction):
    return isinstance(transaction.operation, wire.DelegateResourceContract)


def _refusal(code, message="", *, forward=False):
    def hook(request):
        if forward:
            request.forward()
        return broadcast_reply(request, code, message)

    return hook


# The name of each fault, how many requests in a thousand meet it, and its hook.
ANY_REQUEST = [
    ("HTML 502", 10, answer("<html>Bad Gateway</html>", 502)),
    ("HTML 200", 5, answer("<html>Checking your browser</html>")),
    ("403", 5, answer({"Error": "forbidden"}, 403)),
    ("429", 2, answer({"Error": "too many requests"}, 429, {"Retry-After": "0"})),
    ("one method throttled", 1, answer({"Error": "the request rate of (it) has been suspended for 0 s"}, 403)),
    ("lost request", 10, lose_request),
]
BROADCASTS = [
    ("lost reply", 60, lose_reply),
    ("504 after admission", 30, answer("<html>Gateway Time-out</html>", 504, forward=True)),
    ("refused after admission", 20, _refusal("NOT_ENOUGH_EFFECTIVE_CONNECTION", "P2P broadcast failed.", forward=True)),
    ("expired, says the node, and lands", 20, _refusal("TRANSACTION_EXPIRATION_ERROR", forward=True)),
    ("refused", 20, _refusal("SERVER_BUSY", "Server busy.")),
    ("false duplicate", 20, _refusal("DUP_TRANSACTION_ERROR", "Transaction already exists.")),
    ("dropped from the pool", 30, swallow),
]
LAGGING_IN_A_THOUSAND = 80
CENSORED_SHARE = 0.015
TROUBLED_SHARE, LONGEST_SPELL_SECONDS = 0.3, 6


class Chaos:
    def __init__(self, random, sandbox, providers, workers):
        self.faults = Counter()
        self.may_kill = lambda: False
        self._random, self._sandbox, self._providers, self._workers = random, sandbox, providers, workers
        self._lagging = ("lagging node", LAGGING_IN_A_THOUSAND, lagging(sandbox))
        self._troubles = {"down": lose_request, "behind": lagging(sandbox), "astray": dissenting}
        self._spells = {}  # By node: its trouble or None, and until when.
        self._moments = itertools.cycle(KILL_MOMENTS)
        self._aim, self._aim_after = next(self._moments), 0.0
        self._aiming = threading.Lock()
        self._first_seen = {}  # By worker.
        self._buyers = {}  # By wallet: the worker that last read it.
        self._censored = {}  # By txid: whether no node ever passes it on.
        self._order_calls_at_upset = {}
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._upset_again_and_again)
        for provider in providers:
            provider.on_accept = self._on_order
            self._reprice(provider)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.may_kill = lambda: False
        self._ending.set()
        self._thread.join()

    def on_request(self, request, node):
        """`node` is its number, if it is one of several."""
        if node is not None and (trouble := self._trouble_of(node)):
            self.faults[f"request to a node that is {trouble}"] += 1
            return self._troubles[trouble](request)
        worker = request.headers[NAME_HEADER]
        self._first_seen.setdefault(worker, time.monotonic())
        if request.path.endswith(("getaccountresource", "getaccount")):
            self._buyers[request.json["address"]] = worker
        if self._kill_at("any moment", worker):
            raise Drop
        if not request.path.endswith("broadcasthex"):
            return self._meet([*ANY_REQUEST, self._lagging], request)
        if self._kill_at("before a broadcast", worker):
            raise Drop
        txid = transaction_of(request).txid
        if txid not in self._censored:
            self._censored[txid] = self._random.random() < CENSORED_SHARE
            self.faults["never in a block"] += self._censored[txid]
        if self._censored[txid]:
            return swallow(request)
        reply = self._meet([*ANY_REQUEST, *BROADCASTS], request)
        if b'"Dup ' not in reply.body:
            self._kill_at("after a broadcast", worker)
        return reply

    def _trouble_of(self, node):
        """Each node is in trouble by spells, so at times all are."""
        trouble, until = self._spells.get(node, (None, 0))
        if (now := time.monotonic()) > until:
            trouble = self._random.choice(list(self._troubles)) if self._random.random() < TROUBLED_SHARE else None
            self._spells[node] = trouble, now + self._random.uniform(0, LONGEST_SPELL_SECONDS)
        return trouble

    def _meet(self, faults, request) -> Reply:
        draw = self._random.randrange(1_000)
        for name, share, hook in faults:
            if (draw := draw - share) < 0:
                self.faults[name] += 1
                return hook(request)
        return request.forward()

    def _on_order(self, order):
        self._kill_at("after an order", self._buyers.get(Address.parse(order.receiver).hex()))

    def _kill_at(self, moment, worker):
        with self._aiming:
            now = time.monotonic()
            if not self.may_kill():
                self._aim_after = max(self._aim_after, now + self._random.random())
            due = max(self._aim_after, self._first_seen.get(worker, now) + 0.3)
            if now < due or (moment != self._aim and now < due + AIM_SECONDS) or not self._workers.kill(worker):
                return False
            self.faults[f"kill -9 {moment}"] += 1
            self._aim, self._aim_after = next(self._moments), now + self._random.uniform(0, 1.5)
            return True

    def _upset_again_and_again(self):
        upsets = [self._fork, self._fork, self._drop_pool, self._miss_slots, self._upset_provider, self._upset_provider]
        while not self._ending.wait(self._random.uniform(0, UPSET_EVERY_SECONDS)):
            self._random.choice(upsets)()
            self._reprice(self._random.choice(self._providers))

    def _reprice(self, provider):
        provider.price_sun = self._random.choice(PRICES_SUN.get(provider.kind, USUAL_PRICES_SUN))

    def _fork(self):
        """What the blocks held goes back to the pool, as on a real network. Half of the time the payments are lost."""
        keep = self._random.random() < 0.5
        with self._sandbox.session(write=True) as store:
            depth = self._random.randint(1, 3)
            numbers = range(store.head.number - depth + 1, store.head.number + 1)
            replaced = [entry.transaction for number in numbers for entry in store.entries_in(number)]
            pool = blocks.take_pool(store)
            blocks.fork(store, depth, keep_transactions=False)
            blocks.refill_pool(store, [each for each in replaced if keep or _is_delegation(each)] + pool)
            self.faults["fork"] += 1

    def _drop_pool(self):
        with self._sandbox.session(write=True) as store:
            blocks.refill_pool(store, [each for each in blocks.take_pool(store) if _is_delegation(each)])
        self.faults["pool emptied"] += 1

    def _miss_slots(self):
        """What is in the pool then lands after its expiration, and what is not expires."""
        self._sandbox.skip(PAST_EXPIRY_SECONDS)
        self.faults["missed slots"] += 1

    def _upset_provider(self):
        cheapest = min(self._providers, key=lambda provider: provider.price_sun)
        if self._order_calls_at_upset.get(cheapest) != len(cheapest.order_calls):  # One fault waits there at a time.
            self._order_calls_at_upset[cheapest] = len(cheapest.order_calls)
            self.faults["order call cut short"] += 1
            how, accepted = self._random.choice(["drop", "500", "garbage"]), self._random.random() < 0.8
            cheapest.fail_orders(how, accepted=accepted)
