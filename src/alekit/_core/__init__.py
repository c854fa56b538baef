"""The mathematics: arrays in, arrays out, NumPy only."""
