"""The base of every record that is stored or crosses a folder's edge."""

from functools import lru_cache

from pydantic import BaseModel, ConfigDict


@lru_cache(maxsize=1024)
def _shared(names: frozenset[str]) -> set[str]:
    return set(names)


class Frozen(BaseModel):
    # Schemas are built on first use, so that a command pays only for the records it touches.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def model_post_init(self, context: object, /) -> None:
        """pydantic gives each instance a set of the fields that were given, which is larger than the rest of it.

        A plan has many thousands of equal ones, and nothing changes that of a frozen model, so they share one.
        """
        object.__setattr__(self, "__pydantic_fields_set__", _shared(frozenset(self.__pydantic_fields_set__)))


class Record(Frozen):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="hex", val_json_bytes="hex")
