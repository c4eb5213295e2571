"""States: their schemas, reducers and expressions, and the difference between two."""
