"""The history's page and its download."""

import csv
import html
import io
import re

from tests.support.stage import HOLDER, intent, send_trx
from tests.web.site import words

NAME = "=Zoë <b>Müller</b>"


def test_payments_are_paged_searched_and_downloaded(stage, site):
    operator = site.operator()
    assert "no payments yet" in words(operator.get("/history"))
    stage.configure()
    steps = [send_trx(HOLDER, f"{n} TRX", reference=f"INV-{n}", label=NAME if n == 1 else None) for n in range(1, 53)]
    with stage.client() as client:
        client.execute(intent(*steps, max_in_flight=100))

    first = operator.get("/history?search=inv&since=&until=")
    older = operator.get(html.unescape(re.search(r'rel="next" href="([^"]+)"', first.text)[1]))
    assert (words(first).count("INV-"), words(older).count("INV-")) == (50, 2) and 'value="inv"' in older.text
    listed = sum(map(int, re.findall(r"INV-(\d+)", words(older))))
    assert f"Totals of this page Out {listed} TRX" in words(older)
    found = operator.get("/history", params={"search": "müller"})
    assert f"1 TRX to {HOLDER} For {NAME}" in words(found) and "Totals Out 1 TRX" in words(found)
    assert "no such payments" in words(operator.get("/history?until=2020-01-31"))

    download = operator.get("/history.csv?search=inv&since=2020-01-01&until=")
    rows = list(csv.DictReader(io.StringIO(download.content.decode("utf-8-sig"))))
    assert download.headers["content-disposition"].startswith("attachment")
    assert len(rows) == 52 and {row["label"] for row in rows} == {"", f"'{NAME}"} and rows[-1]["time"]
    assert operator.get("/history.csv?since=soon").status_code == 400
    assert site.visitor().get("/history.csv", follow_redirects=False).status_code == 303
