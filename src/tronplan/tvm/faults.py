"""The ways in which a run stops early."""


class Fault(Exception):
    """Ends one frame, as java-tron would. `result` and `message` are what its receipt would say."""

    def __init__(self, result: str, message: str) -> None:
        super().__init__(message)
        self.result = result
        self.message = message


class OutOfTime(Exception):
    """One of the few inputs that java-tron answers with OUT_OF_TIME on any machine. It ends every frame."""


class Unsupported(Exception):
    """The transaction does something that is not modelled, so there is no result to trust."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class OpcodeLimit(Exception):
    """The run passed the bound on opcodes that its caller set."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"the call ran more than {limit:,} opcodes")


def out_of_long_range() -> Fault:
    return Fault("UNKNOWN", "BigInteger out of long range")
