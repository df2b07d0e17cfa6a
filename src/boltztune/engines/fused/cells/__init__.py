"""An RBM's cells one at a time, each given the rest of its row, with the hidden units summed out.

``conditionals`` is that distribution. ``gibbs`` draws gaps from it, and ``learning`` ascends the
pseudo-likelihood. ``layout`` is the memory, and ``trainer`` and ``chains`` are the Python side.
"""
