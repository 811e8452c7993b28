"""Where instances are computed: threads, local processes and Dask."""
