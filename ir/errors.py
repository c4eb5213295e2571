"""The root of fixir's exceptions."""


class FixirError(Exception):
    """A fault in what fixir was given, as opposed to a fault in fixir."""

    def __init__(self, code: str, message: str, *, help: str | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.help = help

    def __str__(self) -> str:
        return self.message

    def render(self, colour: bool = False) -> str:
        """Return the error as the command line shows it."""
        from .diagnostics import Diagnostic  # It needs attrs, which `fixir --help` does not.

        return Diagnostic(self.code, self.message, help=self.help).render(colour)


class BundleError(FixirError):
    """A file is not a bundle or source map that this version can trust."""
