"""Events: what they say, how moments become them, and how they reach observers."""
