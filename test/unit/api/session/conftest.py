import pytest
from support.sessions import affine

import ge_mlir as ge


@pytest.fixture
def session():
    """Has 2x + 1 as graph 1."""
    with ge.GeSession({"threads": 1}) as session:
        session.add_graph(1, affine())
        yield session
