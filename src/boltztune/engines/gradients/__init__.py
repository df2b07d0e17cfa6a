"""The algorithms: each turns a batch of rows into gradients, which a ``Solver`` applies."""
