import os
import tempfile
import venv
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support")
# Or each of the thousands of commands that the tests start would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_xdist_auto_num_workers():
    """Many tests wait for a limit to pass, and meanwhile the extra workers use their cores."""
    return None if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ else (os.cpu_count() or 1) + 2


@pytest.fixture(scope="session")
def build_cache(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture(scope="session", autouse=True)
def bare_python3(tmp_path_factory):
    """Give `python3` no packages. A version manager's shim would take ten times as long to start."""
    venv.create(folder := tmp_path_factory.mktemp("python"), symlinks=os.name == "posix")
    os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(autouse=True)
def own_folders(tmp_path, build_cache, monkeypatch):
    """Each test works in an empty folder, and sees none of the user's settings."""
    monkeypatch.setenv("ASYNCQUERY_CACHE", str(build_cache))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    """The folder in which temporary files are made."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return Path(folder)


@pytest.fixture(params=["linux", "portable"])
def system(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setenv("ASYNCQUERY_PORTABLE", "1")
    return request.param
