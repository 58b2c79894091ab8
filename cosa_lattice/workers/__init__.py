"""Runs calls in this process, in local ones, on Dask or on any executor. It knows neither problem."""
