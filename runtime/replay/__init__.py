"""Runs a recorded run again, with no handler, no waiting and no writing."""
