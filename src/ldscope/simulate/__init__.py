"""Panels and traits with known truth."""
