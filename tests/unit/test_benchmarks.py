"""Checks that the benchmarks, which CI does not run, still fit the code that they measure."""

import importlib
import inspect
import pkgutil

import pytest

import benchmarks
from benchmarks import traced

SCRIPTS = ("__main__", "attach_in_last_release")
CASES = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name not in SCRIPTS]


@pytest.mark.parametrize("module", CASES)
def test_a_benchmark_can_be_imported(module):
    assert importlib.import_module(f"benchmarks.{module}").__doc__


@pytest.mark.parametrize("name", traced.STEPS)
def test_a_traced_function_exists(name):
    assert inspect.iscoroutinefunction(pkgutil.resolve_name(name))
