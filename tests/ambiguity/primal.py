"""The primal problems, over weights on finitely many points, in CVXPY.

Of the package, this reads only the settings of sets and kernels. Each set is written as a cone
(its members times a `mass`), so that hulls and mixtures can nest.
"""

from itertools import product
from math import factorial, prod

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist

import kdro_pyomo as kd

KERNEL_FREE = "Empirical SampleHull AnyDistribution WassersteinBall Contamination"


def kind(thing):
    return type(thing).__name__


def features(kernel, order, points):
    """Rows whose ℓ^order distances are those of the kernel's embeddings."""
    if kind(kernel) == "Linear":
        return points
    if kind(kernel) == "Polynomial":
        degree, columns = kernel.degree, []
        for powers in product(range(degree + 1), repeat=points.shape[1]):
            if (rest := degree - sum(powers)) >= 0:
                share = factorial(degree) / prod(map(factorial, (*powers, rest)))
                columns.append(share ** (1 / order) * (points**powers).prod(axis=1))
        return np.transpose(columns)
    distance = cdist(points / kernel.bandwidth, points / kernel.bandwidth)
    gram = np.exp(-distance if kind(kernel) == "Laplacian" else -(distance**2) / 2)
    lengths, directions = np.linalg.eigh(gram)
    return directions[:, lengths > 1e-12] * np.sqrt(lengths[lengths > 1e-12])


class Primal:
    """Weights on the samples and then on `others`."""

    def __init__(self, samples, others, kernel, weights=None, feature_map=None):
        samples = np.reshape(samples, (len(samples), -1)).astype(float)
        others = np.reshape(others, (-1, samples.shape[1]))
        self.points = np.vstack([samples, others[cdist(others, samples).min(axis=1) > 0]])
        self.count, self.kernel, self.feature_map = len(samples), kernel, feature_map
        self.empirical = np.zeros(len(self.points))
        self.empirical[: self.count] = 1 / self.count if weights is None else weights
        self.rows = []

    def space(self, part):
        """The kernel and order in which a set's embeddings are combined, if any."""
        if kind(part) in KERNEL_FREE.split():
            return None
        if not part.operands:
            return part.kernel or self.kernel, getattr(part, "order", 2)
        spaces = [space for space in map(self.space, part.operands) if space]
        if kind(part) == "MinkowskiSum":
            offsets = [self.space(o) for o in part.operands if kind(o) == "NormBall"]
            return [*offsets, *spaces, (self.kernel, 2)][0]
        return spaces[0] if len(set(spaces)) == 1 else None

    def features(self, space):
        return self.feature_map(self.points) if self.feature_map else features(*space, self.points)

    def shares(self, part, mass):
        if kind(part) != "Hull":
            return [mass * weight for weight in part.weights]
        shares = cp.Variable(len(part.operands), nonneg=True)
        self.rows.append(cp.sum(shares) == mass)
        return list(shares)

    def distribution(self, part, mass=1.0):
        p, name, rows = cp.Variable(len(self.points), nonneg=True), kind(part), self.rows
        rows.append(cp.sum(p) == mass)
        space = self.space(part)
        if name == "Intersection":
            rows += [p == self.distribution(operand, mass) for operand in part.operands]
        elif name == "Empirical" or (
            name == "MMDBall" and part.radius == 0 and kind(space[0]) in ("Gaussian", "Laplacian")
        ):
            rows.append(p == mass * self.empirical)
        elif space:
            rows.append(self.features(space).T @ p == self.embedding(part, space, mass))
        elif name == "SampleHull":
            rows.append(cp.sum(p[: self.count]) == mass)
        elif name == "WassersteinBall":
            plan = cp.Variable((self.count, len(self.points)), nonneg=True)
            cost = cp.sum(cp.multiply(plan, cdist(self.points[: self.count], self.points)))
            rows += [cp.sum(plan, axis=0) == p, cost <= mass * part.radius]
            rows.append(cp.sum(plan, axis=1) == mass * self.empirical[: self.count])
        elif name != "AnyDistribution":
            rows.append(p == sum(map(self.distribution, part.operands, self.shares(part, mass))))
        return p

    def embedding(self, part, space, mass):
        phi, name = self.features(space), kind(part)
        if self.space(part) != space:
            return phi.T @ self.distribution(part, mass)
        if name in ("Hull", "Mixture"):
            pairs = zip(part.operands, self.shares(part, mass), strict=True)
            return sum(self.embedding(operand, space, share) for operand, share in pairs)
        if part.operands:
            first, second = (self.embedding(operand, space, mass) for operand in part.operands)
            if name == "MinkowskiSum":
                return first + second
            self.rows.append(first == second)
            return first
        centre = phi.T @ self.empirical * (name != "NormBall")
        if part.anchors is not None:
            centre = phi[cdist(part.anchors, self.points).argmin(axis=1)].mean(axis=0)
        offset = cp.Variable(phi.shape[1])
        self.rows.append(cp.norm(offset, space[1]) <= mass)
        return mass * centre + part.radius * offset

    def weights(self, ambiguity, measure=None, mass=1.0):
        """Weights whose largest mean of a loss is the loss's worst-case risk."""
        p = self.distribution(ambiguity, mass)
        if isinstance(measure, kd.KernelCVaR):
            self.rows.append(p <= mass / (measure.tail * len(self.points)))
        elif isinstance(measure, kd.CVaR):
            tail = cp.Variable(len(self.points), nonneg=True)
            self.rows += [measure.tail * tail <= p, cp.sum(tail) == mass]
            return tail
        return p

    def maximum(self, objective, *rows):
        """The optimum; -∞ if the set is empty."""
        problem = cp.Problem(cp.Maximize(objective), [*self.rows, *rows])
        self.rows = []
        return problem.solve(solver=cp.CLARABEL)

    def risk(self, losses, ambiguity, measure=None):
        return self.maximum(losses @ self.weights(ambiguity, measure))
