"""Kernel distributionally robust optimisation for Pyomo models."""
