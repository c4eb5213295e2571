"""What "well formed" means: `verifier` has the rules, and the others one pass each."""
