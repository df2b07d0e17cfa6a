"""Questions to a trained network: samples, gaps, errors, log Z and likelihoods."""
