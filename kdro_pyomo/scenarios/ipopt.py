"""IPOPT as CasADi embeds it."""

from typing import Any

import casadi as ca

SOLVED = ("Solve_Succeeded", "Solved_To_Acceptable_Level", "Feasible_Point_Found")


def embedded_ipopt(problem: dict[str, Any], ipopt: dict[str, Any], **options: Any) -> Any:
    """A silent solver, whose bounds are not relaxed by enough to show in a result."""
    quiet = {"print_level": 0, "sb": "yes", "bound_relax_factor": 1e-10}
    # The default would call a violation of 1e-2 acceptable.
    strict = {"acceptable_constr_viol_tol": 1e-6, "constr_viol_tol": 1e-6}
    options |= {"print_time": False, "show_eval_warnings": False, "calc_lam_p": False}
    return ca.nlpsol("ipopt", "ipopt", problem, options | {"ipopt": quiet | strict | ipopt})


def run(solver: Any, **inputs: Any) -> tuple[dict[str, Any], str]:
    """The solution as flat arrays, and the return status."""
    try:
        solution = solver(**inputs)
    except RuntimeError as error:
        if "KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise
    status = solver.stats()["return_status"]
    if status == "NonIpopt_Exception_Thrown":  # CasADi turns Ctrl-C into an exception in C++.
        raise KeyboardInterrupt
    return {name: value.full().ravel() for name, value in solution.items()}, status
