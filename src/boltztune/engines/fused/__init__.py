"""RBM training in Numba SIMD kernels, for Bernoulli units without gaps.

``simd`` is the vector type, ``maths`` the sigmoid and the random numbers, ``layout`` the memory,
``products`` the three passes over the weights, ``step`` the training step, and ``trainer`` the
Python side.
"""
