"""The fit engine: aligned traits, estimators, derived quantities and the one driver."""
