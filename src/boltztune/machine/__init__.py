"""What a Boltzmann machine is. Each equation stands here once, on plain arrays."""
