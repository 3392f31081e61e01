"""A basis must reproduce the kernel on its points, and the sample's mean."""

import numpy as np
import pytest

import kdro_pyomo as kd
from kdro_pyomo.features.kernel_space import KernelSpace
from kdro_pyomo.features.sample import Sample

POINTS = np.random.default_rng(1).uniform(-1, 1, (12, 2))


def gram(x, y):
    return np.exp(-0.5 * ((x[:, None] - y) ** 2).sum(axis=2) / 0.6**2)


def space(count):
    rng = np.random.default_rng(0)
    points, weights = rng.uniform(-0.5, 0.5, (count, 2)), rng.dirichlet(np.ones(count))
    return KernelSpace(kd.Gaussian(0.6), Sample(points, weights))


@pytest.mark.parametrize("count", [1, 30, 2000])
@pytest.mark.parametrize(
    "points", [POINTS, np.vstack([POINTS, POINTS + 1e-9])], ids=["apart", "twins"]
)
def test_a_basis_keeps_the_distances_to_the_sample(count, points):
    sample, basis = space(count).sample, space(count).basis(points, 0.1)
    assert basis.values.shape[1] <= len(POINTS) + 1
    assert basis.values @ basis.values.T == pytest.approx(gram(points, points), abs=1e-8)
    means = gram(points, sample.points) @ sample.weights
    assert basis.values @ basis.mean == pytest.approx(means, abs=1e-8)
    square = sample.weights @ gram(sample.points, sample.points) @ sample.weights
    assert basis.mean @ basis.mean == pytest.approx(square, abs=1e-6)


@pytest.mark.parametrize("count", [30, 2000])
def test_a_functions_mean_is_exact_even_if_the_sample_is_compressed(count):
    sample, basis = space(count).sample, space(count).basis(POINTS, 0.1)
    assert basis.features(POINTS) @ basis.rotation == pytest.approx(basis.values, abs=1e-7)
    on_sample = basis.features(sample.points) @ basis.rotation
    assert sample.weights @ on_sample == pytest.approx(basis.mean, abs=1e-7)
