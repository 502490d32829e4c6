"""/healthz and /metrics. Anyone may ask, so they hold only states and counts: no address, amount or cause."""

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from tronplan.operations.health import Health, Vitals
from tronplan.operations.service import Service

_HEADERS = {"Cache-Control": "no-store"}


def routes(service: Service) -> list[BaseRoute]:
    health = Health(service)

    async def healthz(_: Request) -> Response:
        vitals = await health.vitals()
        body = {"status": vitals.status, "checks": {name: "ok" if ok else "down" for name, ok in vitals.checks.items()}}
        return JSONResponse(body, 503 if vitals.status == "down" else 200, _HEADERS)

    async def metrics(_: Request) -> Response:
        text = _exposition(await health.vitals())
        return Response(text, headers=_HEADERS | {"Content-Type": CONTENT_TYPE_LATEST})

    return [Route("/healthz", healthz), Route("/metrics", metrics)]


def _exposition(vitals: Vitals) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="tronplan", registry=registry)

    up = gauge("up", "Whether a part of this process works", "part")
    for part, ok in vitals.checks.items():
        up.labels(part).set(ok)
    if counts := vitals.counts:
        gauge("workers", "Lasting workers alive on this database").set(counts.workers)
        runs = gauge("runs", "Runs in this database", "status")
        for status, count in counts.runs.items():
            runs.labels(status).set(count)
        rules = gauge("rules", "Standing orders and monitors in this database", "kind", "status")
        for (kind, status), count in counts.rules.items():
            rules.labels(kind, status).set(count)
        notices = gauge("notices", "Notices of the last seven days", "state")
        for state, count in counts.notices.items():
            notices.labels(state).set(count)
    return generate_latest(registry)
