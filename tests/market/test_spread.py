"""Many receivers share the providers' stock, our balances and their time."""

import itertools
import random
from collections import Counter
from fractions import Fraction

from tronplan.market.provider import Answer, Quote
from tronplan.market.spread import spread
from tronplan.model.market import Need
from tronplan.tron.address import Address

BURN = Fraction(100)


def seller(name, price, balance_sun=None, **terms):
    quote = Quote(**{"price_sun": Fraction(price), "duration_seconds": 3_600, "step": 1_000, **terms})
    return Answer(name, "ok", quote, balance_sun=balance_sun)


def shared(amounts, answers, burn=BURN, rates=None, **options):
    receivers = [Address(b"\x41" + number.to_bytes(20, "big")) for number in range(len(amounts))]
    needs = [Need(resource="energy", amount=amount, receiver=to) for amount, to in zip(amounts, receivers, strict=True)]
    choices = spread(needs, answers, [burn] * len(needs), rates=rates or {}, within_seconds=10, **options)
    for need, choice in zip(needs, choices, strict=True):
        assert len(choice.purchases) <= 1
        assert {each.receiver for each in (*choice.purchases, choice.later) if each} <= {need.receiver}
    return choices


def sellers_of(choices):
    return [
        c.purchases[0].provider if c.purchases else f"later {c.later.provider}" if c.later else "burn" for c in choices
    ]


def test_each_provider_is_used_to_its_stock_balance_or_rate_and_the_cheapest_first():
    answers = [
        seller("dear", 60),
        seller("stake", 0, flat_sun=570_000, step=1, available=64_285 * 1_000 + 5),
        seller("stock", 20, available=65_000 * 2_000),
        seller("funds", 30, balance_sun=1_950_000 * 3_000 + 1),
        seller("slow", 25),
        seller("short term", 1, duration_seconds=300),
        seller("excluded", 1),
        seller("own wallet only", 1),
    ]
    rates = {"slow": Fraction(5, 2), "own wallet only": Fraction(0), "dear": None}

    choices = shared([64_285] * 10_000, answers, rates=rates, exclude=frozenset({"excluded"}))

    assert Counter(sellers_of(choices)) == {"stake": 1_000, "stock": 2_000, "slow": 25, "funds": 3_000, "dear": 3_975}
    assert not any(choice.uncovered for choice in choices)


def test_what_is_scarce_goes_to_those_that_save_most_by_it():
    slow = [seller("slow", 20), seller("other", 40)]
    assert sellers_of(shared([65_000, 130_000], slow, rates={"slow": Fraction(1, 10)})) == ["other", "slow"]
    low_minimum = [seller("low", 30, available=64_000), seller("other", 31, minimum=65_000)]
    assert sellers_of(shared([64_000, 32_000, 32_000], low_minimum)) == ["other", "low", "low"]


def test_waiting_for_a_later_wave_is_told_from_burning_and_counts_against_the_balance():
    slow = seller("slow", 30, minimum=65_000, balance_sun=3 * 1_950_000)

    choices = shared([65_000] * 4 + [9_000], [slow], rates={"slow": Fraction(1, 10)})

    assert sellers_of(choices) == ["slow", "later slow", "later slow", "burn", "burn"]
    assert [choice.uncovered for choice in choices] == [0, 65_000, 65_000, 65_000, 9_000]
    assert choices[1].later.total_sun == 1_950_000


def test_stake_that_comes_back_serves_later_waves_whole_and_not_in_part_now():
    stake = [seller("stake", 0, flat_sun=570_000, step=1, available=170_000)]
    waves = shared([65_000] * 6, stake, returning=frozenset({"stake"}))
    assert sellers_of(waves) == ["stake"] * 2 + ["later stake"] * 4
    assert [choice.uncovered for choice in shared([65_000] * 4, stake)] == [0, 0, 25_000, 65_000]


def test_what_cannot_burn_is_covered_whole_or_not_at_all():
    choices = shared([65_000, 65_000, 0], [seller("only", 500, available=100_000)], burn=None)
    assert [(len(choice.purchases), choice.uncovered) for choice in choices] == [(1, 0), (0, 65_000), (0, 0)]


def test_the_mix_keeps_every_limit_and_is_near_the_best_of_all_ways_to_assign():
    draw, ours_sun, best_sun = random.Random(1), 0, 0
    for _ in range(25):
        amounts = [draw.choice([32_000, 65_000, 65_000, 131_000]) for _ in range(6)]
        limited = {"available": draw.randrange(65, 400) * 1_000, "minimum": draw.choice([32_000, 65_000])}
        answers = [
            seller("a", draw.randrange(20, 50), **limited),
            seller("b", draw.randrange(20, 50), balance_sun=draw.randrange(2, 12) * 10**6, minimum=50_000),
            seller("c", 55, minimum=65_000),
        ]
        quotes = {answer.provider: answer.quote for answer in answers}

        def cost_sun(names, amounts=amounts, quotes=quotes, answers=answers):
            units = Counter()
            for name, amount in zip(names, amounts, strict=True):
                units[name] += quotes[name].covering(amount) if name in quotes else amount
            fits = units["a"] <= quotes["a"].available and quotes["b"].total_sun(units["b"]) <= answers[1].balance_sun
            total = sum(quotes[name].total_sun(n) if name in quotes else n * BURN for name, n in units.items())
            return total if fits else float("inf")

        ours_sun += cost_sun(sellers_of(shared(amounts, answers)))
        best_sun += min(map(cost_sun, itertools.product("abc", repeat=6)))

    assert ours_sun <= best_sun * 1.01
