"""Labels, and the errors for domains that do not fit their samples."""

import numpy as np
import pandas as pd
import pytest

from kdro_pyomo.domains import (
    AroundSamples,
    Box,
    ConvexHull,
    Ellipsoid,
    Points,
    Polyhedron,
    Product,
)
from kdro_pyomo.errors import DataError, DomainError, SizeLimitError

NAMES = ["a", "b", "c"]
SAMPLES = np.random.default_rng(0).random((12, 3)) * [1, 10, 100]
FRAME = pd.DataFrame(SAMPLES, columns=NAMES).assign(
    date=pd.date_range("2024-01-01", periods=12), note="text", gaps=np.nan, other=range(12)
)[["date", "c", "note", "a", "other", "gaps", "b"]]
ORIGIN = np.zeros((1, 3))


def bind(domain, samples=SAMPLES):
    return domain.bind(samples, lambda labels: [labels.index(name) for name in NAMES], NAMES)


@pytest.mark.parametrize("make", [Box.around, Points, Ellipsoid.around, ConvexHull])
def test_a_frame_is_matched_by_label_and_may_hold_other_columns(make):
    labelled, plain = bind(make(FRAME)), make(SAMPLES).bind(SAMPLES)
    np.testing.assert_allclose(labelled.project(3 * SAMPLES), plain.project(3 * SAMPLES))


@pytest.mark.parametrize(
    ("labelled", "plain"),
    [
        (Box(0, {"c": 100, "a": 1, "b": 10}), Box(0, [1, 10, 100])),
        (
            Box(pd.Series({"b": -2, "c": -3, "a": -1}), {"c": 100, "a": 1, "b": 10}),
            Box([-1, -2, -3], [1, 10, 100]),
        ),
        (AroundSamples({"b": 2, "c": 3, "a": 1}), AroundSamples([1, 2, 3])),
        (
            Ellipsoid(FRAME[["b", "c", "a"]].mean(), FRAME[["c", "a", "b"]].cov(), 4),
            Ellipsoid(SAMPLES.mean(axis=0), np.cov(SAMPLES.T), 4),
        ),
        (
            Polyhedron(
                pd.DataFrame([*-np.eye(3), [1, 100, 10]], columns=["c", "a", "b"]), [0, 0, 0, 300]
            ),
            Polyhedron([*-np.eye(3), [100, 10, 1]], [0, 0, 0, 300]),
        ),
        (
            Product(Box.around(FRAME[["c", "date", "a"]]), Product(Box.around(FRAME[["b"]]))),
            Box.around(SAMPLES),
        ),
        (Product(Box(0, {"a": 1}), Box(0, 100)), Box(0, [1, 100, 100])),
    ],
)
def test_labels_give_the_positional_result(labelled, plain):
    expected = plain.bind(SAMPLES).project(9 * SAMPLES - 20)
    np.testing.assert_allclose(bind(labelled).project(9 * SAMPLES - 20), expected, atol=1e-9)
    np.testing.assert_allclose(bind(bind(labelled)).project(9 * SAMPLES - 20), expected, atol=1e-9)


def test_a_sample_outside_is_named():
    samples = np.zeros((5000, 3))
    samples[4500, 1] = 1.5
    with pytest.raises(DomainError, match=r"row 4500 .* column b is 1\.5.*Widen"):
        bind(Product(Box(0, 1), Box([0, 0], [1, 1])), samples)


def test_rounding_does_not_put_a_sample_outside():
    assert Box(0, 0.3).bind(np.array([[0.1 + 0.2]])).bounds()[1] == 0.3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Box([0, 0], [1, 1]), "has 2 columns, but the samples have 3"),
        (lambda: Box([0, 0], [1, 1, 1]), "2 lower and 3 upper"),
        (lambda: Box(0, [1, np.inf, 1]), "inf in column b .*bounded"),
        (lambda: Box(0, [1, 1, -1]), "empty: column c"),
        (lambda: Box(None, 1), "lower bound is None"),
        (lambda: Box("low", 1), "lower bound is 'low'"),
        (lambda: Box({"a": 0}, {"b": 1}), "has the labels"),
        (lambda: Box.around(SAMPLES, margin=-1), "margin is -1"),
        (lambda: Box.around(FRAME.assign(b="text")), "column b .*not numeric"),
        (lambda: Points(FRAME.assign(a=FRAME["date"])), "row 0, column a"),
        (lambda: Points([]), "at least one row"),
        (lambda: Ellipsoid(0, [1, -1e-9, 1]), "semi-axes of at least 0"),
        (lambda: Ellipsoid(0, [[1, 2, 0], [2, 1, 0], [0, 0, 1]]), "positive semidefinite"),
        (lambda: Ellipsoid(0, [[1, 1, 0], [0, 1, 0], [0, 0, 1]]), "symmetric"),
        (lambda: Ellipsoid([0, 0], np.eye(3)), "d x d matrix"),
        (lambda: Ellipsoid(2, 1), "row 0 lies outside"),
        (lambda: Ellipsoid(1, 1, radius=0), "row 0 lies outside"),
        (lambda: Polyhedron(-np.eye(3), np.ones(3)), "column a has no upper limit"),
        (lambda: Polyhedron([*np.eye(3), [-1, -1, -1]], [1, 1, 1, -4]), "is empty"),
        (lambda: Polyhedron([*np.eye(3), [-1, -1, -1]], [1, 1, 1, -1]), "row 0 lies outside"),
        (lambda: Polyhedron(np.eye(3), [1, 1]), "3 rows and its b has 2"),
        (lambda: Polyhedron(pd.DataFrame(np.eye(4), columns=[*NAMES, "z"]), [1] * 4), "'z'"),
        (lambda: ConvexHull(np.eye(3)), "row 0 lies outside"),
        (lambda: AroundSamples(-1), "at least 0"),
        (lambda: Product(), "one or more domains"),
        (lambda: Product(Box(0, 1), (0, 1)), "one or more domains"),
        (lambda: Product(Box(0, 1), Box(0, 1)), "cannot be fitted to 3 columns"),
        (lambda: Product(Box(0, {"c": 1}), Box(0, 1)), "label 'c' at the position of column a"),
    ],
)
def test_bad_domains_name_the_cause(make, message):
    with pytest.raises(DataError, match=message):
        bind(make(), ORIGIN)


def test_a_huge_finite_product_is_refused():
    domain = bind(Product([Points(np.arange(200))] * 3), ORIGIN)
    with pytest.raises(SizeLimitError, match="8,000,000 points"):
        _ = domain.points
