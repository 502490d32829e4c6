"""Prints each figure beside its target, and exits with 1 if any is missed."""

import argparse
import sys
import time

from bench import costs, deposits, interpreter, limits, overview, runs, simulation, stored_runs, streams, swaps, sweeps

SECTIONS = {
    "requests": simulation.requests,
    "scale": simulation.scale,
    "interpreter": interpreter.against_py_evm,
    "startup": simulation.startup,
    "limits": limits.refusals,
    "blocks": runs.transfer_then_swap,
    "costs": costs.strategies,
    "swaps": swaps.best_price,
    "payout": runs.payout,
    "lone": runs.lone_payment,
    "withdrawals": streams.at_once,
    "stream": streams.steady,
    "limited": streams.steady_at_a_limit,
    "sweeps": sweeps.sweeps,
    "holders": deposits.holders,
    "watching": deposits.watching,
    "history": stored_runs.history_pages,
    "overview": overview.overview,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="section", help=f"of {', '.join(SECTIONS)}; by default all")
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; there are {', '.join(SECTIONS)}")
    began, missed = time.monotonic(), []
    for name in chosen:
        print(f"{name}: {SECTIONS[name].__doc__}", flush=True)
        for figure in SECTIONS[name]():
            print(figure.line(), flush=True)
            missed += [] if figure.is_met else [figure.name]
    print(f"Missed: {'; '.join(missed)}." if missed else "All targets met.", f"({time.monotonic() - began:.0f} s)")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
