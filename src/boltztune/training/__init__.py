"""A run that can be advanced and looked at, and its stages: greedy, joint and fine-tuning."""
