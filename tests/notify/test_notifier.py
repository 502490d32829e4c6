import asyncio
import hashlib
import hmac
import json
import logging
import socket
import subprocess
import sys
import threading
import time
import traceback
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from tronplan.errors import ConfigError
from tronplan.model.settings import ChannelSettings
from tronplan.notify import DeliveryFailed, Notice, Notifier

TOKEN = "token-in-the-url"
SECRET = "the-signing-secret"
NOTICE = Notice(
    id="n-1",
    event="plan.needs_approval",
    title="A plan needs approval",
    body="Memo: <b>café</b> & C:\\new",
    data={"plan_id": "p-1", "steps": [1, 2]},
    created_at=datetime(2026, 1, 5, 9, tzinfo=UTC),
)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.may_answer.wait(30)
        self.send_response(self.server.status)
        self.send_header("Location", "/moved")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.status, server.may_answer = [], 200, threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


def webhook(port):
    settings = ChannelSettings(webhook=f"http://127.0.0.1:{port}/{TOKEN}", secret_env="HOOK_SECRET")
    return Notifier({"ops": settings}, {"HOOK_SECRET": SECRET})


def apprise(port, query=""):
    url = f"json://127.0.0.1:{port}/{TOKEN}{query}"
    return Notifier({"ops": ChannelSettings(apprise_env="OPS_URL")}, {"OPS_URL": url})


def send(notifier):
    asyncio.run(notifier.send("ops", NOTICE))


def failure(notifier):
    with pytest.raises(DeliveryFailed) as caught:
        send(notifier)
    told = "".join(traceback.format_exception(caught.value))
    assert TOKEN not in told and SECRET not in told and "127.0.0.1" not in told
    return caught.value


def test_a_webhook_gets_the_notice_signed_over_its_exact_bytes(server):
    started = int(time.time())
    send(webhook(server.server_port))
    [(headers, body)] = server.received
    assert headers["X-Tronplan-Signature"] == hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    assert headers["Content-Type"] == "application/json"
    fields = json.loads(body)
    assert started <= fields.pop("timestamp") <= time.time()
    assert fields == {
        "id": "n-1",
        "event": "plan.needs_approval",
        "title": "A plan needs approval",
        "body": NOTICE.body,
        "data": {"plan_id": "p-1", "steps": [1, 2]},
        "created_at": "2026-01-05T09:00:00Z",
    }


@pytest.mark.parametrize(
    ("status", "retryable"), [(500, True), (503, True), (429, True), (401, False), (302, False), (307, False)]
)
def test_a_refusal_or_a_redirect_is_one_failed_attempt(server, status, retryable):
    server.status = status
    error = failure(webhook(server.server_port))
    assert (error.retryable, len(server.received)) == (retryable, 1)
    assert f"HTTP {status}" in error.message and "'ops'" in error.message


def test_a_webhook_that_never_answers_is_given_up(server, monkeypatch):
    monkeypatch.setattr("tronplan.notify.channels._TIMEOUT_SECONDS", 0.3)
    server.may_answer.clear()
    error = failure(webhook(server.server_port))
    assert error.retryable and "no answer" in error.message


@pytest.mark.parametrize("channel", [webhook, apprise])
def test_a_service_that_is_down_can_be_retried(channel):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert failure(channel(not_listening.getsockname()[1])).retryable


def test_apprise_delivers_the_text_unchanged(server):
    send(apprise(server.server_port))
    [(_, body)] = server.received
    assert (json.loads(body)["title"], json.loads(body)["message"]) == (NOTICE.title, NOTICE.body)


def test_a_memo_stays_text_in_a_service_that_shows_html(server):
    send(apprise(server.server_port, "?format=html"))
    assert "&lt;b&gt;café&lt;/b&gt;" in json.loads(server.received[0][1])["message"]


def test_a_false_result_from_apprise_is_a_failure(server):
    server.status = 500
    assert failure(apprise(server.server_port)).retryable
    assert len(server.received) == 1


def test_a_url_that_apprise_does_not_know_is_not_worth_retrying():
    assert not failure(Notifier({"ops": ChannelSettings(apprise=f"nosuchservice://{TOKEN}")}, {})).retryable


def test_the_event_loop_runs_while_apprise_waits(server):
    async def answer_from_the_loop():
        sending = asyncio.create_task(apprise(server.server_port).send("ops", NOTICE))
        while not server.received and not sending.done():
            await asyncio.sleep(0.01)
        assert not sending.done()
        server.may_answer.set()
        await sending

    server.may_answer.clear()
    asyncio.run(answer_from_the_loop())


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize("channel", [webhook, apprise])
def test_no_url_reaches_a_debug_log_but_other_requests_are_still_logged(server, caplog, channel, status):
    caplog.set_level(logging.DEBUG)
    server.status = status
    (send if status == 200 else failure)(channel(server.server_port))
    httpx2.post(f"http://127.0.0.1:{server.server_port}/unrelated", content=b"x")
    assert TOKEN not in caplog.text and SECRET not in caplog.text
    assert "/unrelated" in caplog.text


def test_a_channel_that_was_removed_is_not_worth_retrying():
    assert not failure(Notifier({}, {})).retryable


def test_channels_hear_of_plans_unless_they_opt_out():
    url = "json://127.0.0.1"
    notifier = Notifier({"a": ChannelSettings(apprise=url, plans=False), "b": ChannelSettings(apprise=url)}, {})
    assert (notifier.names, notifier.plan_channels) == (("a", "b"), ("b",))


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({}, "it has none"),
        ({"apprise": f"json://{TOKEN}", "webhook": f"http://{TOKEN}"}, "has apprise and webhook"),
        ({"apprise": f"json://{TOKEN}", "apprise_env": "SET"}, "has apprise and apprise_env"),
        ({"apprise_env": "OPS_URL"}, "OPS_URL, which is not set"),
        ({"apprise_env": f"json://{TOKEN}"}, "not the value itself"),
        ({"apprise": TOKEN}, "does not give an Apprise URL"),
        ({"apprise": f"json://{TOKEN}", "secret_env": "SET"}, "only a webhook"),
        ({"webhook": f"http://{TOKEN}"}, "needs secret_env"),
        ({"webhook": f"http://{TOKEN}", "secret_env": "EMPTY"}, "EMPTY, which is not set or is empty"),
        ({"webhook": f"http://{TOKEN}", "secret_env": SECRET}, "not the value itself"),
        ({"webhook": f"ftp://{TOKEN}", "secret_env": "SET"}, "not an http"),
        ({"webhook": f"http://host:{TOKEN}", "secret_env": "SET"}, "not an http"),
    ],
)
def test_a_wrong_channel_is_named_without_its_secrets(settings, fault):
    with pytest.raises(ConfigError, match=rf"\[channels\.ops\].*{fault}") as caught:
        Notifier({"ops": ChannelSettings(**settings)}, {"SET": SECRET, "EMPTY": ""})
    assert TOKEN not in caught.value.message and SECRET not in caught.value.message


def test_configuring_a_channel_does_not_import_apprise():
    script = (
        "import sys; from tronplan.notify import Notifier; from tronplan.model.settings import ChannelSettings;"
        "Notifier({'a': ChannelSettings(apprise='json://127.0.0.1')}, {}); print('apprise' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
