"""A pytest plugin that has the rules run as Python, where coverage sees them. The models stay compiled, for speed."""

import importlib
import pkgutil

import numba
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart():
    rules = importlib.import_module("pulseward.alerts.rules")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numba.config, "DISABLE_JIT", True)
        for module in pkgutil.iter_modules(rules.__path__):
            importlib.import_module(f"{rules.__name__}.{module.name}")
