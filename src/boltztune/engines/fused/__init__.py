"""Numba SIMD kernels, a package for each family. ``engines.families`` says what each supports.

They share ``simd``, the vector type; ``maths``; ``memory``, padded arrays; and ``compiling``.
"""
