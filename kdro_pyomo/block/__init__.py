"""A block as data for any solver, and as Pyomo components. Nothing here optimises."""
