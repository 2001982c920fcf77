"""Simulation studies that hold the estimators to account: `python -m validation`."""
