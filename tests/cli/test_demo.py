from contextlib import closing

import pytest
from receivers import Receiver

from pulseward.cli.demo.run import _Api
from pulseward.core.errors import UserError


def test_a_change_that_waits_for_a_slow_engine_does_not_end_the_demo():
    with closing(Receiver(503, 409)) as service:
        api = _Api(f"http://{service.address}", "token")
        assert api("patients/sim-001/outcomes", {"cad": True}) is None
        with pytest.raises(UserError, match="answered 409"):
            api("patients/sim-001/outcomes", {"cad": True})
