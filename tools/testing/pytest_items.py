"""The part of the pytest plugin that is loaded once a project asks for it."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from ...ir.errors import FixirError
from ..handlers import load_handlers
from .fixtures import Fixture, open_fixture
from .settings import Settings


class Collector:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @cached_property
    def paths(self) -> set[Path]:
        root, globs = self._config.rootpath, self._config.getini("fixir_fixtures")
        if any(map(os.path.isabs, globs)):
            raise pytest.UsageError("`fixir_fixtures` must be relative to the root folder")
        return {path.resolve() for glob in globs for path in root.glob(glob)}

    @cached_property
    def settings(self) -> Settings:
        name = self._config.getini("fixir_handlers") or None
        if name is not None and name.endswith(".py"):
            name = str(self._config.rootpath / name)
        return Settings(load_handlers(name), self._config.getini("fixir_strict"))

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        if file_path.resolve() not in self.paths:
            return None
        return FixtureFile.from_parent(parent, path=file_path, collector=self)


class FixtureFile(pytest.File):
    def __init__(self, *, collector: Collector, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._collector = collector

    def collect(self) -> Iterator["CaseItem"]:
        try:
            settings = self._collector.settings
        except FixirError as error:
            raise self.CollectError(error.render()) from None
        fixture = open_fixture(os.path.relpath(self.path), settings.limits)
        for index, name in enumerate(fixture.cases):
            test = _test_of(fixture, index, settings)
            yield CaseItem.from_parent(self, name=name, callobj=test)


class CaseItem(pytest.Function):
    """As a function, it gets the project's autouse fixtures."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _test_of(fixture: Fixture, index: int, settings: Settings) -> Callable[..., None]:
    def test(request: pytest.FixtureRequest) -> None:
        verdict = fixture.run(index, settings)
        request.node.user_properties += [("unchecked", name) for name in verdict.unchecked]
        needs = f"it needs {', '.join(verdict.missing)}"
        if verdict.status == "unsupported" and not settings.strict:
            pytest.skip(needs)
        if verdict.status != "passed":
            pytest.fail(verdict.render() or needs, pytrace=False)

    return test
