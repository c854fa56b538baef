"""The largest inputs that alekit accepts. Anything larger is refused before work starts."""

MAX_BINS = 10_000
MAX_LEVELS = 5_000
MAX_GROUPS = 200
MAX_PAIR_CELLS = 100_000
MAX_DRAWS = 100_000
# Numbers in one result: grid points x outputs x groups, times replicates where these are kept.
MAX_RESULT_VALUES = 200_000_000
# Predictions for `interactions()` without named pairs.
MAX_UNNAMED_PAIR_PREDICTIONS = 1_000_000_000
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_TEXT_BYTES = 2**30
