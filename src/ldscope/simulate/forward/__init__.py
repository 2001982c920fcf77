"""Populations evolved forward in time, and the true correlations of their effects."""
