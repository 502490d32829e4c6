from collections import Counter
from dataclasses import replace
from fractions import Fraction

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.providers.orders import BURN_PRICE_SUN, need
from tronplan.market.choice import choose
from tronplan.market.provider import Answer, Quote
from tronplan.model.market import Choice, MissedSaving


def quote(price_sun, **terms):
    return Quote(
        price_sun=Fraction(price_sun), **{"duration_seconds": 3_600, "minimum": 65_000, "step": 1_000, **terms}
    )


def offer(name, price_sun, balance_sun=None, account="open", note=None, **terms):
    return Answer(name, "ok", quote(price_sun, **terms), account, balance_sun, note)


def chosen(amount, *answers, burn=BURN_PRICE_SUN, **options):
    choice = choose(need(amount), answers, burn, **options)
    return [(purchase.provider, purchase.amount) for purchase in choice.purchases], choice.uncovered


def test_a_small_shortfall_burns_rather_than_renting_the_minimum():
    assert choose(need(9_000), [offer("a", 30)], BURN_PRICE_SUN) == Choice(uncovered=9_000)
    assert chosen(19_500, offer("a", 30)) == ([], 19_500)
    assert chosen(19_501, offer("a", 30)) == ([("a", 65_000)], 0)


def test_the_lowest_total_wins_and_not_the_lowest_price():
    offers = offer("cheap", 30), offer("small", 45, minimum=32_000)
    assert chosen(30_000, *offers) == ([("small", 32_000)], 0)
    assert chosen(64_285, *offers) == ([("cheap", 65_000)], 0)
    assert chosen(128_570, *offers) == ([("cheap", 129_000)], 0)


def test_an_offer_that_cannot_be_taken_is_passed_over():
    unusable = [
        offer("poor", 20, balance_sun=2_599_999),
        offer("committed", 20, balance_sun=2_600_000),
        offer("empty", 20, available=129_000),
        offer("brief", 20, duration_seconds=300),
        offer("keyless", 20, account="no_key"),
        offer("unread", 20, account="unreadable"),
        offer("blocked", 20, blocked="no seller"),
        offer("excluded", 20),
        Answer("slow", "slow"),
    ]
    options = {"exclude": frozenset({"excluded"}), "committed_sun": {"committed": 1}}
    assert chosen(130_000, *unusable, offer("good", 50, balance_sun=6_500_000), **options) == ([("good", 130_000)], 0)


def test_a_split_takes_the_cheapest_first_and_burns_the_rest():
    offers = offer("b", 40, available=100_000), offer("a", 30, available=200_000), offer("dear", 101)
    assert chosen(270_000, *offers) == ([("a", 200_000), ("b", 70_000)], 0)
    assert chosen(350_000, *offers) == ([("a", 200_000), ("b", 100_000)], 50_000)
    assert chosen(205_000, *offers) == ([("a", 200_000)], 5_000)


def test_a_maximum_is_met_by_several_orders_whose_last_wastes_nothing():
    capped = offer("a", 30, minimum=50_000, maximum=131_000)
    assert chosen(393_000, capped) == ([("a", 131_000)] * 3, 0)
    assert chosen(140_000, capped) == ([("a", 90_000), ("a", 50_000)], 0)


def packages(name, balance_sun=None):
    """The smallest is the cheapest by the unit."""
    prices = {65_000: 26, 131_000: 27, 524_000: 27, 1_048_000: 27}
    first, *others = (quote(price, minimum=size, step=size, maximum=size) for size, price in prices.items())
    return Answer(name, "ok", replace(first, other_sizes=tuple(others)), balance_sun=balance_sun)


def test_packages_are_combined_where_that_saves_enough():
    assert chosen(130_000, packages("a")) == ([("a", 131_000)], 0)
    assert chosen(66_000, packages("a")) == ([("a", 65_000)], 1_000)
    assert chosen(66_000, packages("a"), burn=None) == ([("a", 131_000)], 0)
    assert chosen(560_000, packages("a")) == ([("a", 524_000), ("a", 65_000)], 0)
    assert chosen(560_000, packages("a"), offer("b", 29)) == ([("b", 560_000)], 0)


def test_a_need_above_the_largest_package_takes_few_orders_and_beats_a_dear_single_one():
    assert chosen(10_500_000, packages("a"), offer("b", 60)) == ([("a", 1_048_000)] * 10 + [("a", 65_000)], 0)
    assert chosen(5_241_000, packages("a")) == ([("a", 1_048_000)] * 5, 1_000)
    assert chosen(200_000_000, packages("a")) == ([("a", 1_048_000)] * 100, 95_200_000)
    assert chosen(200_000_000, packages("a"), burn=None) == ([], 200_000_000)


def test_orders_at_one_provider_share_its_balance():
    assert chosen(400_000, offer("a", 30, balance_sun=6_000_000, maximum=131_000)) == (
        [("a", 131_000), ("a", 69_000)],
        200_000,
    )


def test_a_larger_order_is_taken_when_its_tier_makes_it_cheaper():
    tiered = offer("a", 40, maximum=131_000, other_sizes=(quote(30, minimum=132_000),))
    assert chosen(70_000, tiered) == ([("a", 70_000)], 0)
    assert chosen(120_000, tiered) == ([("a", 132_000)], 0)


def test_own_stake_costs_a_flat_sum():
    stake = offer("stake", 0, flat_sun=560_000, minimum=1, step=1, available=100_000)
    assert chosen(5_000, stake, offer("a", 30)) == ([], 5_000)
    assert chosen(64_285, stake, offer("a", 30)) == ([("stake", 64_285)], 0)
    assert chosen(130_000, stake) == ([("stake", 100_000)], 30_000)


def test_without_burning_it_is_all_or_nothing():
    assert chosen(9_000, offer("a", 300), burn=None) == ([("a", 65_000)], 0)
    assert chosen(130_000, offer("a", 30, available=129_000), burn=None) == ([], 130_000)
    missed = choose(need(130_000), [offer("a", 30, balance_sun=0)], None).missed
    assert (missed.provider, missed.saving_sun, missed.deposit_sun) == ("a", 0, 3_900_000)


def test_burning_names_the_best_saving_that_a_key_or_a_deposit_would_bring():
    keyless = offer("keyless", 40, account="no_key", note="no key", minimum_deposit_sun=10_000_000)
    poor = offer("poor", 30, balance_sun=1_000_000)

    assert choose(need(130_000), [keyless], BURN_PRICE_SUN).missed == MissedSaving(
        provider="keyless", saving_sun=7_800_000, deposit_sun=10_000_000, reason="no key"
    )
    assert choose(need(130_000), [keyless, poor], BURN_PRICE_SUN).missed == MissedSaving(
        provider="poor", saving_sun=9_100_000, deposit_sun=2_900_000, reason="the balance there has only 1 TRX to spend"
    )
    assert choose(need(9_000), [keyless, poor], BURN_PRICE_SUN).missed is None


def thousands(most):
    return st.builds(lambda whole, odd: whole * 1_000 + odd, st.integers(1, most), st.sampled_from([0, 0, 1, 285]))


offers = st.lists(
    st.fixed_dictionaries(
        {
            "price_sun": st.integers(0, 1_300).map(lambda tenths: Fraction(tenths, 10)),
            "flat_sun": st.sampled_from([0, 0, 560_000]),
            "minimum": thousands(100),
            "step": st.sampled_from([500, 1_000, 25_000]),
            "maximum": st.none() | thousands(300),
            "available": st.none() | thousands(400),
            "balance_sun": st.none() | thousands(20_000),
            "duration_seconds": st.sampled_from([300, 3_600, 3_600, 3_600, 86_400]),
        }
    ),
    max_size=5,
)


def allowed(answer, amount):
    terms = answer.quote
    return (
        terms.duration_seconds >= 3_600
        and (amount == terms.minimum or (amount > terms.minimum and amount % terms.step == 0))
        and (terms.maximum is None or amount <= terms.maximum)
        and (terms.available is None or amount <= terms.available)
        and (answer.balance_sun is None or terms.total_sun(amount) <= answer.balance_sun)
    )


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(thousands(500), offers)
def test_no_single_offer_beats_the_choice(amount, drawn):
    answers = {str(index): offer(str(index), **terms) for index, terms in enumerate(drawn)}

    choice = choose(need(amount), list(answers.values()), BURN_PRICE_SUN)

    bought, spent_sun = Counter(), Counter()
    for purchase in choice.purchases:
        answer = answers[purchase.provider]
        assert allowed(answer, purchase.amount)
        assert purchase.total_sun == answer.quote.total_sun(purchase.amount)
        bought[purchase.provider] += purchase.amount
        spent_sun[purchase.provider] += purchase.total_sun
        assert answer.quote.available is None or bought[purchase.provider] <= answer.quote.available
        assert answer.balance_sun is None or spent_sun[purchase.provider] <= answer.balance_sun
    assert choice.uncovered == max(0, amount - bought.total())

    rent_sun = sum(purchase.total_sun for purchase in choice.purchases)
    cost_sun, burn_sun = rent_sun + choice.uncovered * BURN_PRICE_SUN, amount * BURN_PRICE_SUN
    singles = [
        (size, answer.quote.total_sun(size))
        for answer in answers.values()
        for size in (answer.quote.minimum, *range(0, 550_000, answer.quote.step))
        # An offer that could fill the need is not rounded down to its step.
        if allowed(answer, size) and (size >= amount or not allowed(answer, answer.quote.covering(amount)))
    ]
    best_whole_sun = min((total_sun for size, total_sun in singles if size >= amount), default=burn_sun)
    assert cost_sun <= min(best_whole_sun, burn_sun)
    if best_whole_sun < burn_sun:
        assert (len(bought), choice.uncovered) == (1, 0)
        assert len(choice.purchases) == 1 or cost_sun * 100 <= best_whole_sun * 95
    else:
        assert all(cost_sun <= total_sun + max(0, amount - size) * BURN_PRICE_SUN for size, total_sun in singles)
