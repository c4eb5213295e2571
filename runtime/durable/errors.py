"""The errors of durable runs, in the spec's categories."""

from typing import Any

from ...ir.errors import FixirError
from ..errors import RunError
from ..errors.causes import describe

RECORD_INVALID = "checkpoint_record_invalid"
SAVE_FAILED = "checkpoint_save_failed"
SAME_PROGRAM = "resume it with the program that saved it; the record is unchanged"


def reason_of(error: Exception) -> str:
    return error.message if isinstance(error, FixirError) else describe(error)


def help_of(error: Exception) -> str | None:
    return error.help if isinstance(error, FixirError) else None


def caused_by(error: Exception, category: str, what: str, **more: Any) -> RunError:
    result = RunError(category, f"{what}: {reason_of(error)}", help=help_of(error), **more)
    result.__cause__ = error
    return result
