"""i-LDSC: one fit for each interaction window, their average, and the fit beside pair terms."""
