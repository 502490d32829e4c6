"""The page in this process, on a real service, and a visitor who reads it as a browser without scripts would."""

import html
import re
import socket
from contextlib import contextmanager

import uvicorn
from anyio.from_thread import start_blocking_portal
from starlette.testclient import TestClient

from tests.support.stage import intent
from tronplan.config.loading import load_config
from tronplan.operations import automation, plans
from tronplan.operations.service import Service
from tronplan.plans.waiting import wait
from tronplan.web.app import build_app

PASSWORD = "correct horse battery staple"
API_TOKEN = "the-agent-token-0123456789abcdef"
POLICY = '[policy]\napproval_above = ["5 TRX", "5 USDT"]\n'


def words(response, section=None):
    """The text of a page, or of its section with that id."""
    markup = response.text
    if section:
        markup = re.search(rf'<section[^>]* id="{section}".*?</section>', markup, re.S)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def form_token(response):
    return re.search(r'name="form_token" value="([^"]+)"', response.text)[1]


def buttons(response):
    """Where each form leads, by the words on its button."""
    forms = re.findall(r'<form[^>]* action="([^"]+)".*?<button[^>]*>([^<]+)', response.text, re.S)
    return {label: html.unescape(action) for action, label in forms}


def sign_in(page, url):
    """In a browser."""
    page.goto(url)
    page.get_by_label("Operator's password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(url)


class Visitor(TestClient):
    def sign_in(self, password=PASSWORD, headers=None, **fields):
        form = {"form_token": form_token(self.get("/login")), "password": password, **fields}
        return self.post("/login", data=form, headers=headers, follow_redirects=False)

    def press(self, page, label):
        return self.post(buttons(page)[label], data={"form_token": form_token(page)})

    def press_at(self, action, **fields):
        return self.post(action, data={"form_token": form_token(self.get("/runs")), **fields})


class Site:
    def __init__(self, portal, service):
        self.service, self.call = service, portal.call
        self._portal, self._app = portal, build_app(service)

    def visitor(self, address="127.0.0.1", url="http://localhost"):
        visitor = Visitor(self._app, base_url=url, client=(address, 1))
        visitor.portal = self._portal  # The service stays on the loop that opened it.
        return visitor

    @contextmanager
    def served(self):
        """Its address on loopback, for a browser. This costs far less than a process of `tronplan serve`."""
        server = uvicorn.Server(uvicorn.Config(self._app, lifespan="off", log_config=None))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = self._portal.start_task_soon(server.serve, [listener])
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                serving.result()

    def operator(self):
        visitor = self.visitor()
        assert visitor.sign_in().status_code == 303
        return visitor

    def plan(self, document):
        """The path of a new plan's page."""
        return f"/plans/{self.call(plans.simulate_intent, self.service, document).plan_id}"

    def start(self, *steps, **options):
        document = intent(*steps, auto_execute=True, **options)
        return f"/plans/{self.call(plans.execute_intent, self.service, document).plan_id}"

    def rule(self, document):
        create = automation.create_standing_order if "trigger" in document else automation.create_monitor
        return f"/rules/{self.call(create, self.service, document).id}"

    def status(self, path):
        return self.call(plans.get_intent, self.service, {"plan_id": path.removeprefix("/plans/")})

    def finish(self, path):
        return self.call(wait, self.service.runtime, self.status(path))


@contextmanager
def open_site(config=None, **options):
    service = Service(config or load_config(), **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(service):
        yield Site(portal, service)
