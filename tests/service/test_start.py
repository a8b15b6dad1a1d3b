from types import SimpleNamespace

import pytest

from pulseward.core.errors import UserError
from pulseward.service.start import Running
from pulseward.service.worker import STARTING


def test_compiling_has_no_time_limit_and_other_waits_have():
    def service(*states):
        return Running("", SimpleNamespace(blockers=iter(states).__next__), [])

    service([STARTING], [STARTING], []).wait_until_ready(seconds=-1)
    with pytest.raises(UserError, match="behind"):
        service([STARTING], ["behind"], []).wait_until_ready(seconds=-1)
