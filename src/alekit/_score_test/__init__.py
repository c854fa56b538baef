"""p-values without refits: does a term add anything to the outcome's mean? See `terms`."""
