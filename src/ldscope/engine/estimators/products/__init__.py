"""The estimator of pair terms from products of nearby z-scores. See docs/methods/products.md."""
