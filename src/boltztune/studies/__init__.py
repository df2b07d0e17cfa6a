"""Many searches: plans, the papers' protocols and statistics."""
