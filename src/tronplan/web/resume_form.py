"""What the operator has typed towards a resume. It lives in the form alone, through searches and pages."""

import re
from dataclasses import dataclass
from typing import Any, Self

from starlette.datastructures import ImmutableMultiDict

from tronplan.web.job_view import Row

_FIELD = re.compile(r"(skip|to|amount|amount_out|slippage)\.([0-9]{1,6})")


@dataclass(frozen=True)
class Draft:
    cap: str
    typed: dict[int, dict[str, str]]  # By step of the stopped run, then by field. Empty fields are left out.

    @classmethod
    def read(cls, fields: ImmutableMultiDict[str, Any]) -> Self:
        typed: dict[int, dict[str, str]] = {}
        for name, value in fields.items():
            if (match := _FIELD.fullmatch(name)) and (text := str(value).strip()):
                typed.setdefault(int(match[2]), {})[match[1]] = text
        return cls(str(fields.get("cap", "")).strip(), typed)

    def arguments(self, rows: list[Row]) -> dict[str, Any]:
        """Those of `resume_intent`. A step that may be paid is left out, whatever the form says."""
        skip, changes = [], {}
        for row in rows:
            typed = self.typed.get(row.step.step, {})
            if "skip" in typed or row.standing == "maybe_paid":
                skip.append(row.step.step)
            elif typed:
                changes[row.step.step] = {name: _with_unit(name, text, row) for name, text in typed.items()}
        return {"skip": skip, "changes": changes, "max_cost_trx": self.cap or None}


def _with_unit(name: str, text: str, row: Row) -> str:
    """The form asks for whole tokens, and an intent would read a bare number as base units."""
    field, token = row.amount_field or (None, None)
    is_bare = name == field and not any(map(str.isalpha, text))
    return f"{text} {token.symbol}" if is_bare and token and token.decimals is not None else text
