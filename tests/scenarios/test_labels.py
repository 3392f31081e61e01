import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdro_pyomo.errors import DataError
from kdro_pyomo.scenarios.labels import match_labels, normalise

NAMES = ["demand", "plant.Yield[WHEAT]", "feed[1,A]"]
ALIASES = [[], ["Yield[WHEAT]", "WHEAT"], [(1, "A")]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (" Demand\u00a0", "demand"),
        ("x['1']", "x[1]"),
        ('feed[0.0, "A"]', "feed[0,A]"),
        ("feed[(1, 'A')]", "feed[1,A]"),
        ("b[1.0].x[0.50]", "b[1].x[0.5]"),
        (np.float64(2), "2"),
        ((1, "A"), "(1, 'a')"),
    ],
)
def test_spellings_of_one_label_agree(one, other):
    assert normalise(one) == normalise(other)


@pytest.mark.parametrize(
    ("one", "other"), [("x[1,2]", "x[12]"), ("x[01]", "x[1]"), ("x[0.1]", "x[0.1000001]")]
)
def test_different_labels_stay_different(one, other):
    assert normalise(one) != normalise(other)


@given(st.permutations([" DEMAND", "wheat", (1, "A"), "date", 7]))
def test_order_and_extra_columns_do_not_matter(labels):
    matched = [labels[position] for position in match_labels(labels, NAMES, ALIASES)]
    assert matched == [" DEMAND", "wheat", (1, "A")]


def test_exact_beats_normalised_beats_alias():
    assert match_labels(["A", "X[a]", "x[A]"], ["x[A]"], [["A"]]) == [2]
    assert match_labels(["A", "X[a]"], ["x[A]"], [["A"]]) == [1]


def test_names_that_differ_only_in_case_need_exact_labels():
    assert match_labels(["t", "T"], ["T", "t"], [[], []]) == [1, 0]
    with pytest.raises(DataError, match="No column matches 'T'"):
        match_labels(["t"], ["T", "t"], [[], []])


def test_a_column_serves_one_name():
    with pytest.raises(DataError, match=r"No column matches 'plant\.x'"):
        match_labels(["x"], ["x", "plant.x"], [[], ["x"]])


def test_a_shared_alias_is_not_used():
    with pytest.raises(DataError, match=r"Wanted: 'x\[A\]', 'y\[A\]'. Found: 'A', 'y\[A\]'"):
        match_labels(["A", "y[A]"], ["x[A]", "y[A]"], [["A"], ["A"]])


@pytest.mark.parametrize("labels", [["x", "x"], ["X", " x"]])
def test_a_double_match_is_an_error(labels):
    with pytest.raises(DataError, match="all match x"):
        match_labels(labels, ["x"], [[]])


def test_default_labels_are_positions_unless_they_could_be_indices():
    assert match_labels(range(3), NAMES, ALIASES) == [0, 1, 2]
    assert match_labels(range(2), ["x[1]", "x[0]"], [[1], [0]]) == [1, 0]
    with pytest.raises(DataError, match="positions or indices"):
        match_labels(range(2), ["x[1]", "x[2]"], [[1], [2]])
    with pytest.raises(DataError, match="No column matches"):
        match_labels(range(4), NAMES, ALIASES)
