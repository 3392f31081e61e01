"""Which equalities determine which of a scenario's own variables."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching, min_weight_full_bipartite_matching


def surplus_equalities(incidence: Sequence[Sequence[int]], width: int) -> dict[int, list[int]]:
    """The equalities left without a variable to determine, each with those that it competes with.

    `incidence` lists the variables of each equality.
    """
    lengths = np.array([len(row) for row in incidence], dtype=int)
    columns = np.array([k for row in incidence for k in row], dtype=np.int32)
    starts = np.r_[0, np.cumsum(lengths)].astype(np.int32)
    graph = csr_array((np.ones(len(columns)), columns, starts), shape=(len(incidence), width))
    owners = maximum_bipartite_matching(graph, perm_type="row")
    unmatched = sorted(set(range(len(incidence))) - set(owners.tolist()))
    if not unmatched:
        return {}
    # Any of the competing rows could be blamed; a short, late one is most likely the target.
    crowded = np.array(_competitors(unmatched, incidence, owners))
    variables = np.unique(graph[crowded].indices)
    costs = 1 / np.maximum(lengths[crowded], 1) + 1e-3 * crowded / len(incidence)
    weighted = csr_array(graph[crowded][:, variables] * costs[:, None])
    if len(variables):
        kept, matched = min_weight_full_bipartite_matching(weighted)
        owners[variables[matched]] = crowded[kept]
    surplus = sorted(set(crowded.tolist()) - set(owners.tolist()))
    return {row: _competitors([row], incidence, owners) for row in surplus}


def _competitors(rows: list[int], incidence: Sequence[Sequence[int]], owners: np.ndarray) -> list:
    found, pending = set(rows), list(rows)
    while pending:
        new = {int(owners[variable]) for variable in incidence[pending.pop()]} - found
        found |= new
        pending += new
    return sorted(found)
