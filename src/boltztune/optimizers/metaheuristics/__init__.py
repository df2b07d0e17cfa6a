"""Optimizers that move a population, each as its paper defines it."""
