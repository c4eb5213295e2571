"""Checkpoints, suspension and sessions. A run that uses none of them imports nothing from here.

A `Recorder` watches a run and describes it as changes, which a `Writer` appends to the run's
journal in a `Store`. Replaying a journal gives a `Progress`, which `fit` matches to the program
at hand, and which a new recorder then descends. `Lifecycle` puts these steps in order.
"""
