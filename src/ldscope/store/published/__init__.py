"""The score files of LDSC, i-LDSC and LDSPEC: read them as a store, and write a store as them."""
