"""Each adapter's bytes against the signatures that the providers' own recipes and SDKs give."""

from datetime import UTC, datetime

import pytest

from tests.support.providers.orders import request_for
from tronplan.market import adapter

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    class Stopped(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2026, 1, 15, 10, tzinfo=UTC)

    monkeypatch.setattr(adapter, "datetime", Stopped)


@pytest.mark.parametrize(
    ("kind", "header", "signature"),
    [
        ("catfee", "CF-ACCESS-SIGN", "RMeNZ4EcJit2hkFP0iT8ImrW57Wm07rN4xr0nzz68FM="),
        ("tenergy", "X-API-SIGN", "QEWjQxCM6bMB+lC42Z2j0urhgXxnlVCR/zhZeAd0nGg="),
        ("tronzap", "X-Signature", "f0e06efbf4994bff75aa4db7a38bdc6bfd4eda3b546f30c2ae01898f9c5e42ff"),
    ],
)
async def test_an_order_is_signed_as_in_the_vector(start, kind, header, signature):
    server, provider = start(kind)
    await provider.place(request_for(provider))
    assert server.calls[0].headers[header] == signature


async def test_tenergy_signs_its_look_up_percent_encoded(start):
    server, provider = start("tenergy")
    await provider.settle(request_for(provider), None)
    assert server.calls[0].target == "/v1/orders/cid%3Aplan-0001"
    assert server.calls[0].headers["X-API-SIGN"] == "UkV4wVhOPlx011v120WvaVRLIQ0immrRe8v3cRstmFQ="


async def test_tronzap_signs_an_empty_object_when_there_are_no_parameters(start):
    server, provider = start("tronzap")
    await provider.balance_sun()
    assert server.calls[0].headers["X-Signature"] == "3abd7bb6de95c20f3e0a7897d373bcb6f9ea45e602b9ac74fa531057e8aedbee"


async def test_two_equal_calls_in_one_millisecond_have_different_signatures(start):
    server, provider = start("tenergy")
    for _ in range(2):
        await provider.place(request_for(provider))
    assert len({call.headers["X-API-SIGN"] for call in server.calls}) == 2
