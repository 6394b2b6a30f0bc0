import numpy as np
import pytest
from pytest import approx
from scipy import stats

import desim
from desim.core.streams import stream
from desim.models.policies.sampling import gammas, normals
from desim.models.radio.channels import Path, beam_pattern
from desim.scenarios import node_selection


def links_at(time_s):
    """Each node's mean SNR and expected rate in the first paper's scene."""
    network = node_selection.build(node_selection.Settings())
    links = {}
    for node in network.arms:
        east, north, up = np.subtract(node.mobility.at(time_s), network["user"].mobility.at(time_s))
        path = Path(np.hypot(east, north), up)
        snr = node.channel.mean_snr(path)
        links[node.name] = snr, node.channel.expected_rate(path, snr)
    return links


def test_reference_links_at_the_start():
    snrs, rates = zip(*links_at(0).values(), strict=True)
    uavs = [0.19811, 0.13707, 0.10393, 0.11270, 0.17134]
    assert snrs == approx([49.758, *uavs, 1.2411e-4, 1.2411e-4], rel=5e-5)
    assert rates[0] == approx(5.634, abs=5e-4)
    assert rates[1:6] == approx([0.2574, 0.1835, 0.1416, 0.1528, 0.2255], abs=6e-5)


def test_reference_link_at_the_base_station():
    snr, rate = links_at(180)["bs1"]
    assert snr == approx(7.9433e5, rel=1e-5)
    assert rate == approx(19.21, abs=0.005)


def test_beam_pattern_is_one_on_boresight_and_half_at_the_3_db_angle():
    assert [beam_pattern(a, 0.4) for a in (0, 1e-4, 0.4)] == approx([1, 1, 0.5], abs=1e-4)


def test_40_dbm_10_dbw_and_10_w_are_one_link():
    powers = desim.from_dbm(40), desim.from_db(10), 10
    assert len({desim.PathLoss(watts).mean_snr(Path(30, 40)) for watts in powers}) == 1


@pytest.mark.parametrize("channel", [desim.PathLoss(), desim.AirToGround(1, 2, 20)])
def test_distances_up_to_a_metre_have_one_finite_gain(channel):
    snr = channel.mean_snr(Path(np.array([0, 0.5, 1]), 0))
    assert np.isfinite(snr).all()
    assert len(set(snr)) == 1


@pytest.mark.parametrize(
    ("draw", "theory"),
    [
        (normals, stats.norm()),
        (lambda rng, shape: gammas(rng, np.full(shape, 1.0)), stats.gamma(1)),
        (lambda rng, shape: gammas(rng, np.full(shape, 40.5)), stats.gamma(40.5)),
        (desim.Rician(10).draw, stats.ncx2(2, 20, scale=1 / 22)),
        (desim.Rician(-3).draw, stats.ncx2(2, 2 * 10**-0.3, scale=0.5 / (1 + 10**-0.3))),
        (desim.Nakagami(2).draw, stats.gamma(2, scale=1 / 2)),
        (desim.Nakagami(0.7).draw, stats.gamma(0.7, scale=1 / 0.7)),
        (
            lambda rng, shape: -10 * np.log10(desim.Rain().draw(rng, shape)),
            stats.lognorm(1.6**0.5, scale=np.exp(-3.125)),
        ),
    ],
)
def test_draws_follow_their_distribution(draw, theory):
    assert stats.kstest(draw(stream(0), (333, 301)).ravel(), theory.cdf).pvalue > 0.001


@pytest.mark.parametrize("snr", [1e-3, 1, 1e6])
def test_expected_rate_under_rayleigh_fading_is_the_integral(snr):
    exact = stats.expon().expect(lambda gain: np.log2(1 + snr * gain))
    assert desim.Nakagami(1).expected_rate(snr) == approx(exact, rel=5e-5)


@pytest.mark.parametrize("channel", [desim.PathLoss(), desim.AirToGround(1, 2, 20)])
def test_expected_rate_from_samples_matches_the_formula(channel):
    path = Path(np.array([[50.0], [900.0], [50.0]]), np.full((3, 1), 100.0))
    snr = channel.mean_snr(path)
    sampled = desim.Channel.expected_rate(channel, path, snr)
    assert sampled == approx(channel.expected_rate(path, snr), rel=0.03)


def test_a_subclass_with_its_own_fading_gets_its_own_expected_rate():
    class Steady(desim.PathLoss):
        def fade(self, path, rng, shape):
            return np.full(shape, 3.0)

    assert Steady().expected_rate(Path(np.ones(1), np.ones(1)), np.ones(1)) == approx([2])
