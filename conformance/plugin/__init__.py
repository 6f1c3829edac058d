"""The pytest plugin. It loads into every pytest run in the environment, so it costs nothing until it is used."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from conformance.cli import options

if TYPE_CHECKING:
    from conformance.plugin.items import Suite

OPTIONS = {
    **options.CHECKING,
    **options.SELECTING,
    **options.GATING,
    "source": {"action": "append", "metavar": "SOURCE", "help": "any source that `conformance run` takes; may repeat"},
}
_SUFFIXES = (".yaml", ".yml")
_SUITE = pytest.StashKey["Suite"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance", "convolution conformance")
    for name, keywords in OPTIONS.items():
        group.addoption(f"--conv-{name}", **keywords)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "conformance: a case of a convolution matrix")
    if config.getoption("conv_fail_fast"):
        config.option.maxfail = 1
    if config.getoption("conv_source") and config.args_source != pytest.Config.ArgsSource.ARGS:
        config.args = []
    if not hasattr(config, "workerinput"):
        from conformance.plugin.account import Account

        config.pluginmanager.register(Account(config, _is_asked_for(config), lambda: _suite(config)))


def pytest_unconfigure(config: pytest.Config) -> None:
    if _SUITE in config.stash:
        config.stash[_SUITE].runner.restart()


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    is_ours = _is_matrix(file_path) or _is_meant_as_source(file_path, parent)
    return _suite(parent.config).collect_file(file_path, parent) if is_ours else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("conv_source") or config.getoption("conv_shard"):
        _suite(config).complete(session, items)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ or not _is_asked_for(config):
        return None
    survey = _suite(config).survey
    return survey.workers if survey.gpus else None


def _suite(config: pytest.Config) -> "Suite":
    if _SUITE not in config.stash:
        from conformance.plugin.items import Suite

        config.stash[_SUITE] = Suite.of(config, OPTIONS)
    return config.stash[_SUITE]


def _is_asked_for(config: pytest.Config) -> bool:
    """Whether the command line shows, before collection, that matrices will run."""
    return _has_options(config) or any(map(_is_matrix, _files_named(config)))


def _has_options(config: pytest.Config) -> bool:
    return any(config.getoption(f"--conv-{name}") not in (None, False) for name in OPTIONS)


def _is_meant_as_source(path: Path, parent: pytest.Collector) -> bool:
    """A YAML file that is named beside our options is ours however it looks, so that its error is ours too."""
    return path.suffix.lower() in _SUFFIXES and parent.session.isinitpath(path) and _has_options(parent.config)


def _files_named(config: pytest.Config) -> Iterator[Path]:
    for word in config.args:
        path = config.invocation_params.dir / word.partition("::")[0]
        yield from path.glob("*.y*ml") if path.is_dir() else [path]


def _is_matrix(path: Path) -> bool:
    if path.suffix.lower() not in _SUFFIXES:
        return False
    from conformance.sources import is_matrix

    return is_matrix(path)
