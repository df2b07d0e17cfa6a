"""Other libraries' optimizers, driven through ask and tell."""
