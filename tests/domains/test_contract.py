"""What every domain promises, checked on all of them."""

import pickle

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kdro_pyomo.domains import (
    AroundSamples,
    Box,
    ConvexHull,
    Ellipsoid,
    Points,
    Polyhedron,
    Product,
)
from kdro_pyomo.errors import DomainError


def polyhedron(samples):
    """Supporting half-spaces of the samples, which follow any change of units."""
    dim = samples.shape[1]
    normals = np.vstack([np.eye(dim), -np.eye(dim), np.ones(dim), -np.ones(dim)])
    rows = normals / np.where(np.ptp(samples, axis=0) > 0, np.ptp(samples, axis=0), 1)
    return Polyhedron(rows, (samples @ rows.T).max(axis=0))


def product(samples):
    rest = [Ellipsoid.around(samples[:, 1:])] if samples.shape[1] > 1 else []
    return Product(Points(samples[:, :1]), *rest)


DOMAINS = {
    "box": Box.around,
    "points": lambda samples: Points(2 * samples[:5] - samples[5:10]),
    "ellipsoid": lambda samples: Ellipsoid.around(samples, margin=0),
    "polyhedron": polyhedron,
    "hull": lambda samples: ConvexHull(),
    "given hull": lambda samples: ConvexHull(2 * samples - samples.mean(axis=0)),
    "balls": lambda samples: AroundSamples(0.2 * np.ptp(samples, axis=0)),
    "product": product,
}


def data(kind, seed=0):
    rng = np.random.default_rng(seed)
    if kind == "line":
        return rng.normal(size=(20, 1))
    if kind == "constant column":
        return np.insert(rng.normal(size=(20, 2)), 1, 4.0, axis=1)
    if kind == "one point":
        return np.tile([1.0, -2.0], (20, 1))
    if kind == "flat":
        return rng.dirichlet(np.ones(3), 20)
    dim = {"space": 3, "eight columns": 8}[kind]
    return rng.normal(size=(20, dim)) @ rng.normal(size=(dim, dim))


KINDS = ["line", "space", "eight columns", "constant column", "flat", "one point"]


@pytest.fixture(params=DOMAINS)
def make(request):
    return DOMAINS[request.param]


def scaled_distances(domain, x, y):
    lower, upper = domain.bounds()
    return np.linalg.norm((x - y) / np.where(upper > lower, upper - lower, np.inf), axis=-1)


@pytest.mark.parametrize("kind", KINDS)
def test_contract(make, kind):
    samples, rng = data(kind), np.random.default_rng(1)
    description = make(samples)
    before = pickle.dumps(description)
    domain = pickle.loads(pickle.dumps(description.bind(samples)))
    assert pickle.dumps(description) == before
    assert len(repr(domain)) < 110

    lower, upper = domain.bounds()
    spread, extremes = domain.sample(100, rng), domain.extremes(30, rng)
    assert spread.shape == (100, samples.shape[1])
    assert 1 <= len(extremes) <= 30
    assert len(domain.extremes(1, rng)) == 1
    assert len(domain.extremes(0, rng)) == len(domain.sample(0, rng)) == 0

    targets = samples + 3 * rng.normal(size=samples.shape)
    projected = domain.project(targets)
    members = np.vstack([samples, spread, extremes, projected])
    assert domain.contains(members).all()
    assert (members >= lower - 1e-9).all() and (members <= upper + 1e-9).all()
    assert not domain.contains(np.array([upper + 1e-3, lower - 1e-3])).any()
    np.testing.assert_allclose(domain.project(members), members, atol=1e-7)
    closest = scaled_distances(domain, targets[:, None], members).min(axis=1)
    assert (scaled_distances(domain, targets, projected) <= closest + 1e-9).all()
    np.testing.assert_allclose(domain.bind(samples).bounds(), (lower, upper), atol=1e-9)


def test_bounds_are_tight(make):
    samples = data("space")
    domain = make(samples).bind(samples)
    lower, upper = domain.bounds()
    far = np.vstack([np.eye(3), -np.eye(3)]) * (upper - lower) * 1e4
    reached = domain.project(samples.mean(axis=0) + far)
    np.testing.assert_allclose([reached.min(axis=0), reached.max(axis=0)], [lower, upper], 1e-5)


@settings(max_examples=40)
@given(
    name=st.sampled_from(list(DOMAINS)),
    powers=st.lists(st.integers(-9, 9), min_size=3, max_size=3),
    seed=st.integers(0, 1000),
)
def test_units_change_nothing(name, powers, seed):
    samples, outputs = data("space", seed), []
    for scale, shift in [(np.ones(3), 0.0), (10.0 ** np.array(powers), 273.15)]:
        converted = (samples + shift) * scale
        domain, rng = DOMAINS[name](converted).bind(converted), np.random.default_rng(0)
        projected = domain.project((3 * samples[::-1] + shift) * scale)
        points = np.vstack([*domain.bounds(), projected, domain.sample(20, rng)])
        outputs.append(np.vstack([points, domain.extremes(12, rng)]) / scale - shift)
    np.testing.assert_allclose(*outputs, atol=1e-6)


def test_an_unbound_domain_says_so(make):
    with pytest.raises(DomainError, match="bind"):
        make(data("space")).sample(3, np.random.default_rng(0))


@pytest.mark.scip
@pytest.mark.parametrize("kind", ["space", "constant column"])
def test_the_symbolic_description_is_the_same_set(make, kind):
    scip = pytest.importorskip("pyscipopt")
    samples = data(kind)
    domain = make(samples).bind(samples)
    lower, upper = domain.bounds()
    model = scip.Model()
    model.hideOutput()
    x = [model.addVar(lb=low, ub=high) for low, high in zip(lower, upper, strict=True)]

    def new_variables(count, lower, upper, binary=False):
        return [model.addVar(lb=lower, ub=upper, vtype="BC"[not binary]) for _ in range(count)]

    for relation in domain.constrain(x, new_variables):
        model.addCons(relation)
    direction = np.array([1.0, -2.0, 0.5])
    model.setObjective(sum(c * v for c, v in zip(direction, x, strict=True)), "maximize")
    model.optimize()
    far = samples.mean(axis=0) + 1e4 * direction * (upper - lower) ** 2
    assert model.getObjVal() == pytest.approx(domain.project(far[None])[0] @ direction, rel=1e-4)


@pytest.mark.parametrize("kind", ["constant column", "one point"])
def test_pyomo_accepts_the_relations(make, kind):
    samples = data(kind)
    model = pyo.ConcreteModel()
    model.v, model.relations = pyo.VarList(), pyo.ConstraintList()

    def new_variables(count, lower=None, upper=None, binary=False):
        return [model.v.add() for _ in range(count)]

    domain = make(samples).bind(samples)
    for relation in domain.constrain(new_variables(samples.shape[1]), new_variables):
        assert model.relations.add(relation).body.polynomial_degree() in (1, 2)
