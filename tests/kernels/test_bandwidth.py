import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from kdro_pyomo.kernels import Gaussian, Laplacian, Linear

seeds, counts = st.integers(0, 1000), st.sampled_from([2, 7, 40, 1000])


def bandwidth(*arguments, **keywords):
    return Gaussian().fit(*arguments, **keywords).bandwidth


def median_heuristic(x):
    return x.std(axis=0) * np.median(pdist(x / x.std(axis=0)))


@pytest.mark.parametrize(("count", "rel"), [(2, 1e-12), (6, 1e-12), (100, 1e-12), (3000, 0.04)])
def test_it_is_the_median_distance_of_standardised_columns(count, rel):
    x = np.random.default_rng(0).normal(size=(count, 3)) * [1, 50, 1e-3]
    assert bandwidth(x) == pytest.approx(median_heuristic(x), rel=rel)


@given(seeds, counts, st.sampled_from([1e-200, 1e-3, 1e200]))
def test_units_and_row_order_change_nothing(seed, count, unit):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 2))
    changed = (rng.permutation(x) + 100) * [unit, 7]
    assert bandwidth(changed) / [unit, 7] == pytest.approx(bandwidth(x))


@given(seeds, counts)
def test_weights_count_as_repeated_rows(seed, count):
    rng = np.random.default_rng(seed)
    x, repeats = rng.normal(size=(count, 2)), np.r_[1, 2, rng.integers(0, 4, count - 2)]
    assert bandwidth(x, repeats) == pytest.approx(bandwidth(np.repeat(x, repeats, axis=0)))


def test_weighted_median_by_hand():
    # The distances 1, 9 and 10 weigh 1, 3 and 3.
    assert bandwidth([0, 1, 10], [1, 1, 3]) == pytest.approx([9])


def test_one_dominant_point_or_outlier_leaves_a_sensible_bandwidth():
    x = np.linspace(0, 1, 2000)
    assert bandwidth(x, np.r_[1e9, np.ones(1999)]) == pytest.approx([0.5], rel=0.02)
    assert bandwidth(np.r_[x[:100], 1e9]) == pytest.approx([np.median(pdist(x[:100, None]))], 0.05)


def test_constant_columns_take_half_the_fallback():
    x = np.array([[0.3, 5, 0], [0.1 + 0.2, 5, 2]])
    assert bandwidth(x, fallback=[8, 0, 100]) == pytest.approx([4, 1, 2])
    assert bandwidth(x[:1]) == pytest.approx([1, 1, 1])


def test_fit_resolves_every_part_and_leaves_the_original_alone():
    kernel = 2 * Gaussian() * Laplacian(5) + Linear()
    assert kernel.fit([0, 4]) == 2 * Gaussian(4) * Laplacian(5) + Linear()
    assert repr(kernel) == "2 * Gaussian() * Laplacian(bandwidth=5) + Linear()"
