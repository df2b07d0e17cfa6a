"""Further measures of a winner, which its report shows."""
