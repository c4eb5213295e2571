"""Runs the instances of a fan-out on a `concurrent.futures.Executor`."""
