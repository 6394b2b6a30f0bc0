import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import desim

SCHEMES = desim.NomaPA(), desim.NomaEqual(), desim.Fdma(), desim.Tdma()
snr_lists = st.lists(st.floats(-20, 90), min_size=1, max_size=60).map(
    lambda decibels: 10 ** (np.sort(decibels)[::-1] / 10)
)
residuals = st.sampled_from([0, 0.01, 0.3, 0.99])


@pytest.mark.parametrize(
    ("snr", "expected"),
    [
        ([1000, 100, 10, 2, 0.1], [(5, 7.7449), (4, 3.8018), (4, 6.3093), (5, 8.4431)]),
        ([1e5] * 20, [(20, 1.2041), (14, 9.3533), (10, 0.6021), (20, 1.2041)]),
    ],
)
def test_reference_counts_and_times(snr, expected):
    snr = np.array(snr)
    for scheme, (count, seconds) in zip(SCHEMES, expected, strict=True):
        assert scheme.admit(snr, 0.1) == count
        assert 1 / np.min(scheme.rates(snr[:count])) == approx(seconds, abs=5e-5)


@given(snr_lists, residuals)
def test_noma_rate_uses_exactly_the_whole_power(snr, residual):
    sinr = 2 ** desim.NomaPA(residual).rates(snr) - 1
    ones = np.ones((len(snr), len(snr)))
    heard = np.tril(ones, -1) + residual * np.triu(ones, 1)
    powers = np.linalg.solve(np.eye(len(snr)) - sinr * heard, sinr / snr)
    assert powers.sum() == approx(1, rel=1e-3)


@given(snr_lists, residuals, st.floats(0.01, 3))
def test_admission_is_the_largest_count_that_reaches_the_target(snr, residual, target):
    for scheme in (desim.NomaPA(residual), desim.NomaEqual(residual), desim.Tdma()):
        slowest = np.array([np.min(scheme.rates(snr[: m + 1])) for m in range(len(snr))])
        count = scheme.admit(snr, target)
        assert (slowest[:count] >= target * (1 - 1e-6)).all()
        assert (slowest[count:] <= target * (1 + 1e-6)).all()


@given(snr_lists)
def test_power_allocation_is_no_worse_than_any_other_scheme(snr):
    best = desim.NomaPA().rates(snr)
    assert best >= max(desim.Tdma().rates(snr), desim.NomaEqual().rates(snr).min()) * (1 - 1e-6)


def test_an_uncancelled_residual_interferes_with_the_strongest():
    rates = desim.NomaEqual(0.1).rates(np.array([100.0, 10.0]))
    assert 2**rates - 1 == approx([50 / (5 + 1), 5 / (5 + 1)])
