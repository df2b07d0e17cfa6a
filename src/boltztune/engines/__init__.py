"""The machine's arithmetic at speed: by matrix products (dense), or in SIMD kernels (fused)."""
