"""Solver back ends, the search for violators, and the exchange between them."""
