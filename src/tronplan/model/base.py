"""The base of every record that is stored or crosses a folder's edge."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Schemas are built on first use, so that a command pays only for the records it touches.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, ser_json_bytes="hex", val_json_bytes="hex")
