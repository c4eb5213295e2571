"""Runs fixtures against their expectations."""
