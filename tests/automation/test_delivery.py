"""A notice's way to real receivers on loopback, on a clock that the test moves, and what each face says of it."""

import asyncio
import hmac
import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.automation.helpers import SECRET, monitor
from tests.support.clock import StoppedClock
from tests.support.proxy import Proxy, answer
from tests.web.site import open_site
from tronplan.automation.checking import check_conditions
from tronplan.automation.delivery import deliver
from tronplan.cli import main
from tronplan.config.tls import tls_context
from tronplan.model.clock import now_ms
from tronplan.notify import Notifier
from tronplan.operations.attention import resend_notices
from tronplan.operations.automation import create_monitor, get_standing_order
from tronplan.operations.doctor import diagnose
from tronplan.operations.operation import PERSON

# Seconds after the first attempt: nine in all, over the 22 hours that the manual promises.
ATTEMPTS_AT = (0, 2, 32, 332, 1_232, 4_832, 15_632, 37_232, 80_432)


class Alert:
    """A monitor that has alerted. Its notices go out only when `send` is called, as a worker would."""

    def __init__(self, site):
        self.site, self.runtime = site, site.service.runtime
        self.id = site.call(create_monitor, site.service, monitor("balance_threshold", above="1 TRX")).id
        chain_id = site.call(self.runtime.chain_id)
        site.call(lambda: check_conditions(self.runtime, chain_id, only_unread=False))

    def send(self):
        notifier = Notifier(self.runtime.config.settings.channels, self.runtime.config.environment)
        for channel in notifier.names:
            self.site.call(deliver, self.runtime, notifier, channel, asyncio.Event())
        return self.site.call(get_standing_order, self.site.service, {"order_id": self.id})

    def doctor(self, channel):
        checks = self.site.call(diagnose, self.runtime.config).checks
        return next(check for check in checks if check.name == f"channel {channel}")


@pytest.fixture
def certificate(tmp_path):
    """A file with a self-signed certificate for 127.0.0.1, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, file = x509.Name.from_rfc4514_string("CN=receiver"), tmp_path / "receiver.pem"
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed, pem = builder.add_extension(address, critical=False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(signed.public_bytes(pem) + secret)
    yield file
    tls_context.cache_clear()


def test_a_notice_is_tried_nine_times_over_22_hours_and_every_face_says_that_it_was_given_up(
    office, capsys, monkeypatch
):
    office.hook.off()
    office.hook.on("/notices", answer("busy", 503))
    clock = StoppedClock(began_ms := now_ms())
    with open_site(engine="off", clock=clock) as site:
        alert = Alert(site)
        assert alert.doctor("ops").status == "ok"
        for made, seconds in enumerate(ATTEMPTS_AT):
            clock.time_ms = began_ms + seconds * 1000 - 1
            (notice,) = alert.send().notices
            assert (notice.status, notice.attempts, len(office.notices(alert.id))) == ("pending", made, made)
            assert int(notice.next_attempt_at.timestamp()) == began_ms // 1000 + seconds
            clock.time_ms += 1
            alert.send()
        clock.time_ms += 3 * 86_400_000
        rule = alert.send()
        (notice,) = rule.notices
        assert (notice.status, notice.attempts, notice.failure) == ("abandoned", 9, "it answered HTTP 503")
        assert [sent["id"] for sent in office.notices(alert.id)] == [notice.id] * 9

        check = alert.doctor("ops")
        assert (check.status, rule.failing_channels) == ("warning", ["ops"])
        assert "HTTP 503. Notices given up: 1" in check.message
        assert check.message in rule.warnings and check.message in office.client.list_monitors().warnings
        monkeypatch.setenv("COLUMNS", "200")
        main(["monitors", "show", alert.id])
        shown = capsys.readouterr().out
        assert "notices failing" in shown and "given up after 9 attempts: it answered HTTP 503" in shown

        office.hook.off()
        office.hook.on("/notices", answer({}))
        site.call(resend_notices, site.service, {"name": "ops"}, PERSON)
        rule = alert.send()
        assert (rule.notices[0].status, rule.notices[0].failure, rule.failing_channels) == ("delivered", None, [])
        assert alert.doctor("ops").status == "ok"
        assert site.call(alert.runtime.store.notices.counts) == {"pending": 0, "abandoned": 0, "delivered": 1}


def test_a_webhook_and_apprise_deliver_over_https_but_only_to_a_certificate_that_is_trusted(stage, certificate):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Proxy(stage.url, tls) as receiver:
        receiver.on("", answer({}))
        stage.set_environment(OPS_SECRET=SECRET, PHONE_URL=f"{receiver.url.replace('https', 'jsons')}/phone")
        webhook = f'[channels.ops]\nwebhook = "{receiver.url}/ops"\nsecret_env = "OPS_SECRET"'
        stage.configure(f'{webhook}\n[channels.phone]\napprise_env = "PHONE_URL"')
        clock = StoppedClock(now_ms())
        with open_site(engine="off", clock=clock) as site:
            alert = Alert(site)
            assert (alert.send().failing_channels, receiver.requests) == (["ops", "phone"], [])

            stage.set_environment(SSL_CERT_FILE=str(certificate), REQUESTS_CA_BUNDLE=str(certificate))
            tls_context.cache_clear()  # As a restart would.
            clock.time_ms += 2_000
            rule = alert.send()
    assert [(notice.status, notice.attempts) for notice in rule.notices] == [("delivered", 2)] * 2
    assert rule.failing_channels == []
    (signed,), (message,) = receiver.seen("/ops"), receiver.seen("/phone")
    assert signed.headers["X-Tronplan-Signature"] == hmac.new(SECRET.encode(), signed.body, "sha256").hexdigest()
    assert message.json["title"] == signed.json["title"] == f"tronplan on {rule.network}: alert, {rule.id}"
