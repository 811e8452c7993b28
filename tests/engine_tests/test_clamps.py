import pytest

import engine
from engine.clamps import parse_clamps
from engine.request import Request


def test_clamps_by_label():
    assert parse_clamps("3:+1, a,b:-1,x:y:1") == {"3": 1, "a,b": -1, "x:y": 1}
    assert dict(Request.parse("chain", {"clamp": "3:-1"}).build().clamps) == {3: -1}
    with pytest.raises(engine.SettingError, match="as in"):
        parse_clamps("3=1")
