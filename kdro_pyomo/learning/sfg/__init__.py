"""Stochastic functional gradient DRO for PyTorch models."""
