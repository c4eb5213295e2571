"""Stores keep bytes and summaries, and know nothing of programs."""
