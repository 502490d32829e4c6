"""What each step of a run cost."""

from collections import Counter

from tronplan.engine.progress import Progress


def step_costs_sun(progress: Progress) -> Counter[int]:
    """By step number. They add up exactly to the run's cost.

    A step bears what it burned, any rental that it asked for, and what a sponsor supplied for it. The other rent is
    shared by the energy used, or evenly among the steps in a block if none was. With no such step, the one at which
    the run stands bears it.
    """
    costs: Counter[int] = Counter()
    energy: Counter[int] = Counter()
    for attempt in progress.run.attempts.values():
        if attempt.purpose == "step" and (outcome := attempt.fate.outcome):
            costs[attempt.number] += outcome.burn_sun
            energy[attempt.number] += outcome.energy
    for attempt in progress.fundings:
        costs[attempt.number] += attempt.fate.outcome.burn_sun if attempt.fate.outcome else 0
    for rental in progress.run.rentals:
        if rental.explicit or progress.is_sponsored:
            costs[rental.step] += progress.rent_sun(rental)
    rent_sun = progress.spent_sun - costs.total()
    weights = +energy or Counter(list(energy) or [progress.next_step or 1])
    total, so_far = weights.total(), 0
    for number, weight in sorted(weights.items()):
        costs[number] += rent_sun * (so_far + weight) // total - rent_sun * so_far // total
        so_far += weight
    return costs
