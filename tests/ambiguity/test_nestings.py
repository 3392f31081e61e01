"""Random nestings of sets, with random losses and sample weights."""

import numpy as np
import pyomo.environ as pyo
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import kdro_pyomo as kd
from tests.ambiguity.primal import Primal
from tests.ambiguity.problems import COARSE, KERNEL, SAMPLES

kernels = st.sampled_from([None, None, kd.Laplacian(0.7), kd.Linear(), kd.Polynomial(2)])
radii, shares = st.sampled_from([0, 0.03, 0.1, 0.3]), st.sampled_from([0.1, 0.5, 0.8])
leaves = st.one_of(
    st.builds(kd.MMDBall, radii, kernels),
    st.builds(kd.WassersteinBall, radii),
    st.builds(kd.LpBall, radii, st.just(4), st.just(kd.Polynomial(2))),
    st.sampled_from([kd.Empirical(), kd.SampleHull(), kd.AnyDistribution()]),
)


def combined(sets):
    return st.one_of(
        st.builds(lambda a, b: a & b, sets, sets),
        st.builds(kd.Hull, sets, sets),
        st.builds(lambda a, b, share: kd.Mixture([a, b], [share, 1 - share]), sets, sets, shares),
        st.builds(kd.Contamination, shares, sets),
        st.builds(lambda a, kernel: a + kd.NormBall(0.05, kernel), sets, kernels),
    )


@settings(max_examples=60)
@given(
    combined(st.recursive(leaves, combined, max_leaves=3)),
    st.sampled_from([kd.Mean(), kd.CVaR(0.7)]),
    st.integers(0, 1000),
)
def test_any_nesting_matches_its_primal(ambiguity, measure, seed):
    rng = np.random.default_rng(seed)
    weights, (rate, phase) = rng.dirichlet(np.full(len(SAMPLES), 3)), rng.uniform(1, 6, 2)
    m = pyo.ConcreteModel()
    m.xi, m.x = pyo.Param(initialize=0.0, mutable=True), pyo.Var(bounds=(1, 2))
    m.cost = pyo.Objective(expr=m.x + pyo.sin(rate * m.xi + phase) + 1)
    m.dro = kd.DRORobustify(
        uncertain=[m.xi],
        samples=SAMPLES,
        weights=weights,
        domain=kd.Points(COARSE),
        kernel=KERNEL,
        ambiguity=ambiguity,
        measure=measure,
    )
    primal = Primal(SAMPLES, COARSE, KERNEL, weights)
    risk = primal.risk(2 + np.sin(rate * primal.points[:, 0] + phase), ambiguity, measure)
    result = kd.solve(m, tol=1e-4)
    assert result.certified
    assert result.objective == approx(risk, rel=5e-4)
