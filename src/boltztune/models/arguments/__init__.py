"""What a call passes as X and y, on its way to a network."""
