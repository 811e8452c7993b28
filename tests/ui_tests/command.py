"""Running the command line in this process, which spares each test the imports."""

import contextlib
import io
import os
import signal
import sys
from types import SimpleNamespace
from unittest.mock import patch

from isingtui.cli import main


def isingtui(*words, status=0):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch.object(sys, "argv", ["isingtui", *map(str, words)]),
        patch.object(signal, "signal"),
        patch.dict(os.environ),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            code = end.code
    result = SimpleNamespace(stdout=out.buffer.getvalue().decode(), stderr=err.buffer.getvalue().decode())
    assert code == status, result.stderr
    return result
