"""The estimators' parameters: their ranges, their defaults, and the plans that they give."""
