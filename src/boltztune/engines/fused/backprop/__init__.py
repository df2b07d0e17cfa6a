"""Backpropagation with Adam: the fast twin of ``machine.feedforward``.

``products`` multiplies matrices and skips their zeros, ``passes`` holds all that surrounds the
products, and ``network`` calls both in the order of the unrolled updates.
"""
