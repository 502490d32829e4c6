from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One without a target is shown for comparison."""

    name: str
    measured: str
    target: str = ""
    is_met: bool = True

    def line(self):
        verdict = ("met" if self.is_met else "MISSED") if self.target else ""
        return f"  {self.name:<42} {self.measured:<52} {self.target:<30} {verdict}".rstrip()


def trx(sun):
    return f"{sun / 10**6:,.2f} TRX"
