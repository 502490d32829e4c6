"""What is sent, and how sending it fails."""

from pydantic import AwareDatetime, JsonValue

from tronplan.errors import Error
from tronplan.model.base import Record


class Notice(Record):
    id: str  # The same in every attempt, so that a receiver can drop repeats.
    event: str
    title: str
    body: str  # Plain text.
    data: dict[str, JsonValue] = {}
    created_at: AwareDatetime


class DeliveryFailed(Error):
    """One attempt failed. The message names the channel, never its URL, so it is safe to store and to show."""

    default_code = "DELIVERY_FAILED"
    default_remedy = "Check the channel's settings and the service that it sends to."

    def __init__(self, message: str, retryable: bool, cause: str | None = None) -> None:
        super().__init__(message)
        self.retryable, self.cause = retryable, cause or message  # The cause leaves out the channel.
