import json

import pytest

from tilewright.ascend.export.folder import RECORD, write_project
from tilewright.errors import FileError

OLD = {"a.txt": "old\n", "sub/b.txt": "old\n"}
NEW = {"a.txt": "new\n", "c.txt": "new\n"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def folder(tmp_path):
    write_project(tmp_path / "deep" / "project", OLD, force=False)
    return tmp_path / "deep" / "project"


def test_untouched_files_are_replaced_or_removed_and_others_stay(folder):
    (folder / "notes").write_text("mine")
    assert write_project(folder, NEW, force=False) == (["a.txt", "c.txt"], [], ["sub/b.txt"], [])
    assert contents(folder) == NEW | {"notes": "mine"}
    assert not (folder / "sub").exists()


def test_the_same_export_touches_no_file(folder):
    before = (folder / "a.txt").stat().st_ino
    assert write_project(folder, OLD, force=False).unchanged == list(OLD)
    assert (folder / "a.txt").stat().st_ino == before


@pytest.mark.parametrize("name", ["a.txt", "c.txt"], ids=["edited", "never exported"])
def test_a_changed_file_stops_everything_unless_forced(folder, name):
    (folder / name).write_text("mine")
    with pytest.raises(FileError, match=f"would overwrite changes in {name}; .* --force"):
        write_project(folder, NEW, force=False)
    assert contents(folder) == OLD | {name: "mine"}
    write_project(folder, NEW, force=True)
    assert contents(folder) == NEW


def test_an_edited_header_is_not_dropped_from_the_build_in_silence(tmp_path):
    old = {"op.cpp": '#include "shapes.h"\n', "shapes.h": "old\n"}
    write_project(tmp_path, old, force=False)
    (tmp_path / "shapes.h").write_text("mine")
    with pytest.raises(FileError, match=r"would overwrite changes in shapes\.h"):
        write_project(tmp_path, {"op.cpp": "new\n"}, force=False)
    assert contents(tmp_path) == old | {"shapes.h": "mine"}


def test_an_edited_file_is_never_removed(folder):
    (folder / "sub/b.txt").write_text("mine")
    assert write_project(folder, NEW, force=True).kept == ["sub/b.txt"]
    assert contents(folder) == NEW | {"sub/b.txt": "mine"}


def test_other_line_ends_are_no_edit(folder):
    (folder / "a.txt").write_bytes(b"old\r\n")
    write_project(folder, NEW, force=False)
    assert contents(folder) == NEW


@pytest.mark.parametrize("record", ["", "[]", "{}", '{"version": 1, "sha256": 3}'])
def test_without_a_record_every_file_counts_as_changed(folder, record):
    (folder / RECORD).write_text(record)
    with pytest.raises(FileError, match="would overwrite"):
        write_project(folder, NEW, force=False)


def test_a_newer_record_is_refused(folder):
    (folder / RECORD).write_text('{"version": 2}')
    with pytest.raises(FileError, match="has version 2"):
        write_project(folder, OLD, force=False)


def test_nothing_outside_the_folder_is_touched(folder):
    outside = folder.parent / "outside"
    outside.mkdir()
    (outside / "b.txt").write_text("old\n")
    record = json.loads((folder / RECORD).read_text())
    record["sha256"]["../outside/b.txt"] = record["sha256"]["a.txt"]
    (folder / RECORD).write_text(json.dumps(record))
    write_project(folder, NEW, force=True)
    (folder / "sub").symlink_to(outside)
    with pytest.raises(FileError, match=r"a link leads sub/b\.txt out of it"):
        write_project(folder, {"sub/b.txt": "new\n"}, force=True)
    assert contents(outside) == {"b.txt": "old\n"}


@pytest.mark.parametrize("files", [{"a.txt/inner": ""}, {"sub": ""}])
def test_a_file_or_folder_in_the_way_is_named(folder, files):
    with pytest.raises(FileError, match="is in the way"):
        write_project(folder, NEW | files, force=True)
    assert contents(folder) == OLD
