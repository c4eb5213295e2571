"""The interpreter, and all that one step can touch. Read `code`, `frames`, then `interpreter`."""
