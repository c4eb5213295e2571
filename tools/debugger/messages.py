"""Errors, for a front end that has room for one line."""

from ...ir.errors import FixirError


def in_a_line(error: FixirError) -> str:
    return error.message + (f" ({error.help})" if error.help else "")
