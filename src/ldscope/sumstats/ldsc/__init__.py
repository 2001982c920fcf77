"""A GWAS file as ldsc's `munge_sumstats.py` reads and filters it."""
