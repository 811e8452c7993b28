import os

import pytest

from engine.runtime import atomic


def rewrite(path):
    with atomic.atomic_write(path) as file:
        file.write(b"new")
    return path.stat().st_gid, path.stat().st_mode & 0o777


def test_a_replacement_is_private_until_it_has_the_old_files_permissions(tmp_path, monkeypatch):
    (path := tmp_path / "a").touch(0o640)
    modes, copy = [], atomic._copy_permissions
    monkeypatch.setattr(
        atomic, "_copy_permissions", lambda *both: modes.append(both[1].stat().st_mode) or copy(*both)
    )
    assert (rewrite(path)[1], modes[0] & 0o077) == (0o640, 0)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs root")
def test_a_groups_access_passes_to_no_other_group(tmp_path, monkeypatch):
    def forbidden(*_):
        raise PermissionError

    (path := tmp_path / "a").touch(0o640)
    os.chown(path, -1, 12345)
    assert rewrite(path) == (12345, 0o640)
    monkeypatch.setattr(os, "chown", forbidden)
    assert rewrite(path) == (os.getegid(), 0o600)
