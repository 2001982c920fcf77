"""Run tasks on a Dask cluster. Only this folder imports Dask, and only once it is asked for."""
