"""Genetic correlation, by cross-trait LD score regression (Bulik-Sullivan et al. 2015)."""
