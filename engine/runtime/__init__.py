"""What the numerics run on: threads, compiled kernels, random streams, and safe writes."""
