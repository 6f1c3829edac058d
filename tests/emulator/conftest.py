import shutil

import pytest


@pytest.fixture(params=["clang++", "g++"])
def compiler(request, monkeypatch):
    """Runs a test once with each compiler."""
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    monkeypatch.setenv("CXX", request.param)
    return request.param
