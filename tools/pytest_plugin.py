"""Collects fixture files as pytest tests, one for each case.

pytest loads this in every project that has fixir installed, so until `fixir_fixtures` is set it
imports nothing else of fixir's and collects nothing.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "fixir_fixtures", "globs of the fixture files to collect, from the root folder", "args"
    )
    parser.addini("fixir_handlers", "the Python file or module that has the handlers")
    parser.addini("fixir_strict", "fail on unchecked invariants and unsupported cases", "bool")


def pytest_configure(config: pytest.Config) -> None:
    if config.getini("fixir_fixtures"):
        from .testing.pytest_items import Collector

        config.pluginmanager.register(Collector(config), "fixir-fixtures")
