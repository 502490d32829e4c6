"""The answers of the release, and the stored tables. Tests here use only public faces, so refactoring spares them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

RELEASE_COMMIT = "7e397f4"
FIXTURES = Path(__file__).parents[1] / "fixtures/release"


def read_cases(name):
    return [json.loads(line) for line in (FIXTURES / name).read_text(encoding="utf-8").splitlines()]


def as_line(case):
    return json.dumps(case, ensure_ascii=False, separators=(",", ":"))


def stored(stage, table, column, row_id):
    with closing(sqlite3.connect(stage.home / "tronplan.sqlite", timeout=60)) as database:
        row = database.execute(f"SELECT {column} FROM {table} WHERE id = ?", (row_id,)).fetchone()
    assert row, f"{row_id} is not in {table}"
    return row[0]
