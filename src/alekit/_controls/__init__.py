"""What the other features say about a target. The score test and the null sampler share it."""
