import pytest

import kdro_pyomo as kd
from tests.solving.cases import scalar


@pytest.mark.parametrize("pole", [lambda d: 1e-6 / d, lambda d: 1e-9 * d**-1])
def test_a_weak_pole_inside_the_domain_is_found(pole):
    m = scalar(lambda x, xi: (x - xi) ** 2 + pole(xi - 1.7123), domain=kd.Box(0.5, 2))
    with pytest.raises(kd.UndefinedError, match=r"1\.7123"):
        kd.solve(m)


@pytest.mark.parametrize("offset", [1e4, 1e6, 1e8])
def test_moving_the_decision_far_from_zero_changes_nothing(offset):
    near = scalar(lambda x, xi: (x - xi) ** 2, domain=kd.Box(0.5, 2))
    far = scalar(lambda x, xi: (x - offset - xi) ** 2, domain=kd.Box(0.5, 2))
    expected, result = kd.solve(near, tol=1e-4), kd.solve(far, tol=1e-4)
    assert result.status != "converged" or result.objective == pytest.approx(
        expected.objective, rel=5e-4
    )
    assert result.objective >= expected.optimistic - 1e-5
