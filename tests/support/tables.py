"""Payout tables for tests. In a table's text, @A, @B and @C stand for three valid addresses."""

from tronplan.intent.table import read_table
from tronplan.tron.address import Address

A = "TVYSSKvQNzmokFAuU9gNg8umdLJHFkqmPZ"
B = "TTL44YCFuNon7ofcYBZSvdvxzAWKPVeFmu"
C = "TBxY8HAakKBv16kF9upjJLVHFJbkKdGdgH"
USDT = "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"
TOKENS = {"USDT": Address.parse(USDT)}


def read(text, token="USDT", suffix=".csv"):
    data = text if isinstance(text, bytes) else text.replace("@A", A).replace("@B", B).replace("@C", C).encode()
    return read_table(data, suffix, token=token, tokens=TOKENS)


def paid(table):
    """Each step's recipient and amount, from a table that must have no problems."""
    assert table.problems == []
    return [(step["params"]["to"], step["params"]["amount"]) for step in table.intent["steps"]]


def rows(table):
    return [step["row"] for step in table.intent["steps"]]


def faults(table):
    return [(problem.row, problem.field, problem.error) for problem in table.problems]
