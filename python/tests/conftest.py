import pytest
import simfer
from problems import NORMAL, shifted


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A finished run of the normal problem."""
    return simfer.run(NORMAL, shifted, seed=3, out=tmp_path_factory.mktemp("normal")).folder
