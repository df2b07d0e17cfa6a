"""From typed columns to units, and back."""
