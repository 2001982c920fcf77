"""Test annotations one at a time, each beside one baseline (Finucane et al. 2018)."""
