"""Numba SIMD kernels, a package for each kind of work.

They share ``simd``, the vector type; ``maths``, the sigmoid and the random numbers; ``memory``,
aligned arrays; and ``compiling``.
"""
