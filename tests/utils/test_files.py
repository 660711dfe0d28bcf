import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hpopt.utils.files import write_atomically, write_text

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file types and modes")


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_write_text_keeps_file_mode(tmp_path, mode):
    path = tmp_path / "out.csv"
    path.touch()
    path.chmod(mode)
    write_text(path, "new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


@posix_only
def test_write_text_follows_symbolic_link(tmp_path):
    link = tmp_path / "link"
    link.symlink_to("target")
    write_text(link, "new")
    assert link.is_symlink()
    assert (tmp_path / "target").read_text() == "new"


@posix_only
def test_write_text_writes_into_fifo(tmp_path):
    os.mkfifo(path := tmp_path / "fifo")
    with ThreadPoolExecutor() as executor:
        received = executor.submit(path.read_text)
        write_text(path, "new")
    assert received.result() == "new"
    assert path.is_fifo()


def test_write_atomically_keeps_old_file_on_interrupt(tmp_path):
    write_text(path := tmp_path / "out.csv", "old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_abort_writes_removes_temporary_files(tmp_path):
    script = """
import os, pathlib, sys
from hpopt.utils.files import abort_writes, write_atomically
with write_atomically(pathlib.Path(sys.argv[1])) as path:
    path.write_text("partial")
    abort_writes()
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "out.csv"], check=True)
    assert list(tmp_path.iterdir()) == []
