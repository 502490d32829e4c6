import argparse
import logging
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from soak.trial import Trial, run_trial
from tests.support.postgres import Postgres, find_binaries

WORKERS = {"sqlite": 1, "postgresql": 3}


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m soak", description="Exits with 0 only if nothing went wrong.")
    parser.add_argument("--seed", type=int, default=1, help="picks the payments and the faults (default: 1)")
    parser.add_argument("--payments", type=int, default=1_000, help="at least so many on each database (default: 1000)")
    parser.add_argument("--kills", type=int, default=100, help="at least so many on each database (default: 100)")
    parser.add_argument("--nodes", type=int, default=3, help="so many URLs, which fail in turn (default: 3)")
    parser.add_argument("--database", choices=list(WORKERS), help="only this one (default: both)")
    parser.add_argument(
        "--send-before-store", action="store_true", help="break that rule in the workers, to see the check fail"
    )
    options = parser.parse_args(arguments)
    logging.getLogger("tronplan").setLevel(logging.ERROR)
    is_sound = True
    for database in [options.database] if options.database else WORKERS:
        folder = Path(tempfile.mkdtemp(prefix="tronplan-soak-"))
        with ExitStack() as stack:
            url = None
            if database == "postgresql":
                binaries = find_binaries() or parser.error("PostgreSQL is not installed")
                url = stack.enter_context(Postgres(binaries)).create_database()
            trial = Trial(
                options.seed,
                options.payments,
                options.kills,
                WORKERS[database],
                url,
                options.send_before_store,
                nodes=options.nodes,
                has_treasury=True,
            )
            result = run_trial(trial, folder)
        print(f"{database}, {trial.workers} worker(s), {trial.nodes} node(s), seed {trial.seed}\n{result}", flush=True)
        if result.is_sound:
            shutil.rmtree(folder)
        else:
            print(f"  The chain and the workers' log are kept in {folder}")
        is_sound &= result.is_sound
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
