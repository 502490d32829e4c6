"""Every error that tronplan raises. Each has a stable code, its cause with the figures, and a remedy.

Error
├── InputError        the intent or an argument is wrong; nothing was spent
│   └── ConfigError   the configuration, the environment or the keystore is wrong
├── Refused           understood, but not carried out: a duplicate, an expired plan, a limit of the policy
└── NodeUnavailable   the node gave no usable answer, so the fact asked for is unknown
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Problem:
    """One mistake in what a user gave us. Steps and rows count from 1."""

    error: str
    message: str
    step: int | None = None
    field: str | None = None
    row: int | None = None

    def __str__(self) -> str:
        place = f"row {self.row}" if self.row else f"step {self.step}" if self.step else None
        where = ", ".join(part for part in (place, self.field) if part)
        return f"{where}: {self.message}" if where else self.message


class Error(Exception):
    default_code = "INTERNAL_ERROR"
    default_remedy = "Check the plan's status before trying again."
    retryable = False

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        remedy: str | None = None,
        problems: Sequence[Problem] = (),
        plan_id: str | None = None,
    ) -> None:
        super().__init__(message)
        self.error = code or self.default_code
        self.message = message
        self.remedy = remedy or self.default_remedy
        self.problems = tuple(problems)
        self.plan_id = plan_id

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "error": self.error,
            "message": self.message,
            "remedy": self.remedy,
            "retryable": self.retryable,
        }
        if self.problems:
            fields["problems"] = [{k: v for k, v in vars(p).items() if v is not None} for p in self.problems]
        if self.plan_id:
            fields["plan_id"] = self.plan_id
        return fields


class InputError(Error):
    default_code = "VALIDATION_ERROR"
    default_remedy = "Nothing was spent. Correct the input and try again."

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> "InputError":
        """All mistakes in one error, under their own code if they share one."""
        codes = {problem.error for problem in problems}
        return cls("\n".join(map(str, problems)), code=codes.pop() if len(codes) == 1 else None, problems=problems)


class ConfigError(InputError):
    default_code = "CONFIG_ERROR"
    default_remedy = "Correct the configuration; `tronplan doctor` checks it."


class Refused(Error):
    default_code = "POLICY_DENIED"
    default_remedy = "Nothing was spent."


class NodeUnavailable(Error):
    default_code = "NODE_UNAVAILABLE"
    default_remedy = "Try again; if it lasts, run `tronplan doctor`."
    retryable = True
