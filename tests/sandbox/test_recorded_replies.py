"""Each situation recorded from java-tron is staged on the sandbox, which must reply in the same shape and words.

A recorded request is sent as it is, but for the addresses and ids, which are replaced by their counterparts here.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.sandbox import SteppedChain, address_of
from tronplan.config.sandbox_accounts import account_address, account_key
from tronplan.sandbox import protojson
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.crypto import sha256, sign
from tronplan.tron.transaction import Transaction, call, delegate, transfer, undelegate
from tronplan.tvm.state import Permission

RECORDS = json.loads((Path(__file__).parents[1] / "recordings" / "replies.json").read_text())

# Settings of a node that the sandbox does not have, and a race with a transaction type that it does not take.
OTHER_NODES = {181, 182, 183, 184, 185, 186, 187, 188, 190, 192} | {178, 179, 180}

TRX = 1_000_000
KEY, OWNER = account_key(6), account_address(6)
WORDS = {"Error", "message", "resMessage", "code", "result", "ret", "contractRet", "type", "type_url", "note"}


def words(text):
    """A message without what depends on the occasion: ids, addresses, figures and places in the request."""
    with suppress(ValueError):
        text = "hex of " + bytes.fromhex(text).decode()
    text = re.sub(r"(?s)(JSONException|ended unexpectedly|OutOfTimeException|Not enough energy).*", r"\1", text)
    return re.sub(r"\b(T\w{33}|0x[0-9a-f]*|[0-9a-f]{40,}|\d+)\b", "#", re.sub(r"\d+:\d+: ", "", text))


def shape(value, name=""):
    if isinstance(value, dict):
        if name == "contract_state":  # Energy factors are fixed here, so no usage is counted towards them.
            return {"update_cycle": shape(value["update_cycle"])}
        return {key: shape(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return sorted({json.dumps(shape(item, name), sort_keys=True) for item in value})
    if isinstance(value, str):
        if name == "transaction":
            return shape(json.loads(value))
        if name in WORDS:
            return words(value)
        if "address" in name.lower() or name in ("from", "to", "account"):
            return "hex" if re.fullmatch("[0-9a-f]+", value) else "base58"
    return value if name in WORDS or isinstance(value, bool) else type(value).__name__


class Stage:
    def __init__(self, chain):
        self.chain = chain
        self.counterparts = {}
        self.replies = {}

    def cast(self, number, field, ours):
        """What record `number` has in this field of its request is `ours` from now on."""
        theirs = RECORDS[number]["request"][field]
        if isinstance(ours, Address):
            theirs = Address.parse(theirs) if theirs[0] == "T" else Address.from_hex(theirs)
            self.counterparts |= {str(theirs): str(ours), theirs[1:].hex(): ours[1:].hex()}
        else:
            self.counterparts[theirs] = ours.hex()

    def translate(self, text):
        for theirs, ours in self.counterparts.items():
            text = text.replace(theirs, ours)
        return text

    def play(self, *numbers, **changes):
        for number in numbers:
            path, request = self.translate(RECORDS[number]["path"]), RECORDS[number]["request"]
            if request is None:
                self.replies[number] = self.chain.http.get(path)
            else:
                body = request if isinstance(request, str) else json.dumps(request | changes if changes else request)
                self.replies[number] = self.chain.http.post(path, content=self.translate(body))

    def offer(self, transaction, *numbers):
        """Plays broadcasts with our transaction in place of the recorded one."""
        for number in numbers:
            if RECORDS[number]["path"].endswith("hex"):
                self.play(number, transaction=transaction.encode().hex())
            else:
                shown = protojson.show_transaction(transaction, RECORDS[number]["request"].get("visible", False))
                self.play(number, raw_data=shown["raw_data"], signature=shown["signature"])

    def receipt(self, number, key, operation, **fields):
        receipt = self.chain.send(key, operation, **fields)
        self.cast(number, "value", receipt.txid)
        self.play(number)
        return receipt

    def newcomer(self, name, sun):
        key = sha256(name.encode())
        self.chain.pay(KEY, address_of(key), sun)
        return key, address_of(key)


def probe_call(owner, probe, *words, value=0):
    return call(owner, probe, b"".join(word.to_bytes(32) for word in words), value)


def stage_contracts(stage):
    chain = stage.chain
    chain.pay(KEY, account_address(1), 1)
    chain.pay(KEY, account_address(1), 1)  # The free bandwidth is used up, as the recorded owner's was.
    stage.cast(13, "owner_address", OWNER)
    stage.cast(0, "address", stage.newcomer("new", TRX)[1])
    tiny = bytes.fromhex(RECORDS[9]["reply"]["bytecode"])
    stage.cast(9, "value", chain.deploy(KEY, tiny, consume_user_resource_percent=0))
    contract = wire.SmartContract(origin_address=OWNER, bytecode=tiny, origin_energy_limit=10_000_000)
    deployed = stage.receipt(17, KEY, wire.CreateSmartContract(owner_address=OWNER, new_contract=contract))
    stage.cast(12, "value", deployed.contract_address)
    probe = chain.deploy(KEY, RECORDS[8]["reply"]["bytecode"], name="Probe")
    for number in (13, 136, 191):
        stage.cast(number, "contract_address", probe)
    stage.play(29, *range(14), *range(18, 22), *range(25, 29), 31, 32, 191)
    stage.play(22, call_value=10**15)
    stage.receipt(14, KEY, probe_call(OWNER, probe, 1))
    stage.play(15, 30, *range(75, 103))
    stage.receipt(23, KEY, probe_call(OWNER, probe, 4), fee_limit=3 * TRX)
    stage.receipt(24, KEY, probe_call(OWNER, probe, 7, 0xABCDEF, value=5))
    child = chain.send(KEY, probe_call(OWNER, probe, 8)).return_data
    stage.cast(33, "value", Address.from_word(int.from_bytes(child)))
    stage.play(33)
    stage.receipt(16, account_key(5), transfer(account_address(5), Address.from_word(16), TRX))
    stage.receipt(115, KEY, transfer(OWNER, Address.from_word(115), TRX))
    return probe


def stage_blocks(stage):
    chain = stage.chain
    number = stage.receipt(49, KEY, transfer(OWNER, account_address(1), TRX), memo=b"invoice 7").block_number
    stage.play(34, 35, 37, 38, 39, 40, 41, 45, 46, 47, 48, *range(50, 70))
    stage.play(36, 42, id_or_num=str(number))
    stage.play(43, 44, num=number)
    chain.mine(3)
    stage.play(70, 71, 72, 74)
    stage.play(73, num=number)
    late = chain.sign(KEY, transfer(OWNER, account_address(1), 1), expiration_ms=chain.head().time_ms + 3_000)
    chain.broadcast(late)
    chain.sandbox.miss_slots(1)
    chain.mine(2)
    stage.play(189, id_or_num=str(chain.receipt(late.txid).block_number))


def stage_delegations(stage, probe):
    chain, key, lender = stage.chain, account_key(7), account_address(7)
    renter_key, renter = stage.newcomer("renter", 100 * TRX)
    stage.cast(112, "owner_address", lender)
    stage.cast(107, "address", renter)
    for _ in range(2):
        chain.pay(key, OWNER, 1)
    chain.send(key, wire.FreezeBalanceV2Contract(owner_address=lender, frozen_balance=20_000 * TRX, resource="ENERGY"))
    refused = {103: (renter, TRX - 1), 104: (renter, 30_000 * TRX), 105: (account_address(3), TRX), 106: (probe, TRX)}
    for number, (receiver, sun) in refused.items():
        stage.offer(chain.sign(key, delegate(lender, receiver, "energy", sun)), number)
    lent = chain.sign(key, delegate(lender, renter, "energy", 100 * TRX))
    chain.broadcast(lent)
    stage.play(107)
    stage.receipt(109, renter_key, probe_call(renter, probe, 1))
    stage.cast(108, "value", lent.txid)
    stage.play(108, 110, 111, 112, 113, 119, 120, 121, 122)
    locked = delegate(lender, renter, "energy", 10 * TRX)
    locked.lock, locked.lock_period = True, 100
    chain.send(key, locked)
    stage.play(116)
    stage.offer(chain.sign(key, undelegate(lender, renter, "energy", 110 * TRX)), 117)
    chain.send(key, undelegate(lender, renter, "energy", 100 * TRX))
    chain.send(key, wire.FreezeBalanceV2Contract(owner_address=lender, frozen_balance=5_000 * TRX))
    stage.play(114, 118)

    key, staker = stage.newcomer("staker", 60_000 * TRX)
    for resource, sun in (("BANDWIDTH", 5_000 * TRX), ("ENERGY", 40_000 * TRX)):
        chain.send(key, wire.FreezeBalanceV2Contract(owner_address=staker, frozen_balance=sun, resource=resource))
    chain.send(key, probe_call(staker, probe, 1))
    stage.cast(123, "address", staker)
    stage.cast(125, "address", account_address(2))
    chain.pay(account_key(2), OWNER, 1)
    stage.play(123, 124, 125)


def stage_the_pool(stage, probe):
    chain = stage.chain
    _, recipient = stage.newcomer("recipient", TRX)
    stage.cast(129, "address", recipient)
    payment = chain.sign(KEY, transfer(OWNER, recipient, 5 * TRX), expiration_ms=chain.head().time_ms + 12_000)
    stage.cast(131, "value", payment.txid)
    stage.offer(payment, 126, 127, 128)
    stage.play(*range(129, 137))
    chain.mine()
    stage.offer(payment, 137, 138)
    stage.play(139, 140)
    chain.mine(4)
    stage.offer(payment, 141, 142)
    reverting = chain.sign(KEY, probe_call(OWNER, probe, 3))
    stage.cast(163, "value", reverting.txid)
    stage.offer(reverting, 162)
    stage.play(163)
    chain.mine()
    stage.play(171, 145)


def stage_broadcasts(stage, probe):
    chain, to = stage.chain, account_address(1)
    poor_key, poor = stage.newcomer("poor", 2)
    spent_key, spent = stage.newcomer("spent", TRX)
    for key in (poor_key, poor_key, spent_key, spent_key):
        chain.pay(key, to, 1)
    head_ms = chain.head().time_ms

    def paying(sun=1, key=KEY, owner=OWNER, to=to, **fields):
        return chain.sign(key, transfer(owner, to, sun), **fields)

    empty = Transaction(
        wire.Raw(
            expiration=head_ms + 60_000, timestamp=1, ref_block_bytes=b"1", ref_block_hash=b"1"
        ).SerializeToString()
    )
    for transaction, *numbers in [
        (paying(), 143),
        (paying(), 144),
        (paying(), 196),
        (paying(), 202),
        (paying(key=poor_key), 146, 147),
        (paying().signed_with([bytes(64)]), 148),
        (paying(reference_block_id=bytes(7) + b"\1" * 25), 149, 150),
        (paying(key=account_key(3), owner=account_address(3)), 151, 152),
        (paying(10**18), 153, 154),
        (paying(to=OWNER), 155),
        (paying(key=spent_key, owner=spent, memo=b"x"), 156, 157),
        (empty.signed_with([sign(KEY, empty.txid)]), 158),
        (paying(to=account_address(3), memo=b"x" * 900), 159),
        (chain.sign(KEY, call(OWNER, to, b"")), 160),
        (chain.sign(KEY, probe_call(OWNER, probe, 1), fee_limit=15_000_000_001), 161),
        (paying(expiration_ms=head_ms + 2_999), 164),
        (paying(expiration_ms=head_ms + 3_000), 165),
        (paying(expiration_ms=head_ms + 86_400_001), 166),
        (paying(TRX - 2, key=spent_key, owner=spent), 167),
        (paying(key=poor_key, owner=poor), 168),
    ]:
        stage.offer(transaction, *numbers)
    starved = chain.sign(spent_key, probe_call(spent, probe, 1, value=600_000))
    stage.cast(170, "value", starved.txid)
    stage.offer(starved, 169)
    chain.mine()
    stage.play(170)


def stage_permissions(stage, probe):
    chain = stage.chain
    key, shared = stage.newcomer("shared", 200 * TRX)
    keys = [sha256(bytes([n])) for n in range(4)]
    boss, payer, first, second = map(address_of, keys)
    chain.pay(key, OWNER, 1)
    landed = chain.sign(key, transfer(shared, OWNER, 1))
    chain.broadcast(landed)
    chain.mine()
    transfers = b"\2".ljust(32, b"\0")
    permissions = [
        Permission(0, 1, {boss: 1}, name="owner"),
        Permission(2, 1, {payer: 1}, transfers, "pay"),
        Permission(3, 2, {first: 1, second: 1}, transfers, "both"),
    ]
    chain.sandbox.set_permissions(shared, permissions)
    stage.cast(172, "address", shared)
    stage.play(172)
    stage.offer(landed, 173)
    stage.offer(chain.sign(keys[1], probe_call(shared, probe, 1), permission_id=2), 174)
    stage.offer(chain.sign(keys[2], transfer(shared, OWNER, 1), permission_id=3), 175)
    stage.receipt(177, keys[2:], transfer(shared, OWNER, 1), permission_id=3)
    stage.play(176)


def stage_clients(stage):
    coin = RECORDS[197]["reply"]
    stage.cast(198, "owner_address", OWNER)
    stage.cast(193, "contract_address", stage.chain.deploy(KEY, coin["bytecode"], coin["abi"]["entrys"], name="Coin"))
    stage.cast(193, "owner_address", stage.newcomer("client", TRX)[1])
    stage.chain.mine(3)
    stage.play(193, 194, 195, 197, 198, 199, 200, 201, 203)


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    with SteppedChain(tmp_path_factory.mktemp("replies") / "sandbox.db") as chain:
        stage = Stage(chain)
        probe = stage_contracts(stage)
        stage_blocks(stage)
        for scene in (stage_delegations, stage_the_pool, stage_broadcasts, stage_permissions):
            scene(stage, probe)
        stage_clients(stage)
        return stage.replies


def test_every_recorded_reply_is_given_in_the_same_shape_and_words(replies):
    ours, theirs = {}, {}
    for number in sorted(set(range(len(RECORDS))) - OTHER_NODES):
        record, reply = RECORDS[number], replies[number]
        label = f"{number} {record['path']}: {record['about']}"
        if isinstance(record["reply"], str):  # A page of HTML, or an empty body.
            pair = (reply.status_code, reply.text[:6]), (record["status"], record["reply"][:6])
        else:
            pair = (reply.status_code, shape(reply.json())), (record["status"], shape(record["reply"]))
        if pair[0] != pair[1]:
            ours[label], theirs[label] = pair
    assert ours == theirs


@pytest.mark.parametrize("number", [13, 18, 25, 26, 193, 203])
def test_a_constant_call_of_recorded_code_costs_the_recorded_energy(replies, number):
    assert replies[number].json()["energy_used"] == RECORDS[number]["reply"]["energy_used"]


def test_an_estimate_is_the_recorded_one(replies):
    assert replies[30].json() == RECORDS[30]["reply"]
