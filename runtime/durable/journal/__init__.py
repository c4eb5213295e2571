"""A run's journal: its entries, who writes them, and the progress that they add up to."""
