"""Training by cd, pcd and fpcd, for Bernoulli units without gaps.

``layout`` is the memory, ``products`` the three passes over the weights, ``step`` the training
step, and ``trainer`` the Python side.
"""
