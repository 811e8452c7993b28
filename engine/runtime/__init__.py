"""What the numerics run on: threads, compiled kernels, random streams, and safe writes."""

GC_ALLOCATIONS = 50_000
"""The collector's threshold in our own processes. By default it keeps stopping to count numba's objects."""
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
"""Their environment. As it loads, OpenBLAS would start a thread on every core, which spins for 0.1 s."""
