"""Read a Pyomo model: classify its parts, copy them per scenario, and compile them."""
