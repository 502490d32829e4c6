"""Finding steps inside one plan or job."""

from dataclasses import dataclass
from typing import Self

from starlette.requests import Request

from tronplan.model.results import ExecutedStep, StepLabel
from tronplan.tron.text import clean

MAX_LENGTH = 200


@dataclass(frozen=True)
class Search:
    text: str

    @classmethod
    def asked(cls, request: Request) -> Self:
        return cls(clean(request.query_params.get("find", ""), MAX_LENGTH))

    def finds(self, step: StepLabel, *others: str) -> bool:
        """In any part of its address, name, reference, memo or transaction, or of the `others`, in either case."""
        tx_hash = step.tx_hash if isinstance(step, ExecutedStep) else None
        texts = (step.to, step.to_name, step.label, step.reference, step.memo, tx_hash, *others)
        return not self.text or any(self.text.casefold() in clean(t, len(t)).casefold() for t in texts if t)
