"""The constants that every engine shares. The kernels are compiled anew when this file changes."""

FAST_RETENTION = 0.95  # share of fpcd's fast weights that survives a step
OFFSET_RATE = 0.01  # how far centering's hidden offsets move towards the batch mean
ADAM_FIRST_DECAY, ADAM_SECOND_DECAY, ADAM_EPSILON = 0.9, 0.999, 1e-8  # as Kingma and Ba advise
