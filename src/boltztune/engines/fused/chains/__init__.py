"""Block Gibbs chains of an RBM whose visible units are bits, real numbers or one-hot groups.

``layout`` is the memory, ``products`` the passes over the weights, ``draws`` the units,
``sweeps`` and ``learning`` the kernels that Python calls, and ``sampler`` the Python side.
"""
