import numpy as np
import pytest
from scipy import integrate

from models import coverage


def test_true_risk_is_the_integral():
    def cost(demand):
        return max(4 * (demand - 70), 70 - demand) * coverage.DEMAND.pdf(demand)

    expected = integrate.quad(cost, 0, 200, points=[70])[0]
    assert coverage.true_risk(70) == pytest.approx(expected, rel=1e-4)


def test_the_bound_covers_the_true_risk_where_the_sample_average_does_not(run):
    draws = run(coverage)
    assert draws["converged"].all()
    robust, average = (draws[draws["method"] == name] for name in ("Kernel DRO", "sample average"))
    assert np.mean(robust["promised"] >= robust["true"]) >= 0.95
    assert np.mean(average["promised"] >= average["true"]) <= 0.7
