"""The repository's own guards."""

import shutil
import subprocess

import pytest

from tests.harness.tools import ROOT
from tools.check_layers import violations


def violations_of(folder, file, text):
    shutil.copy(ROOT / "src/layers.txt", folder)
    (folder / file).parent.mkdir(parents=True)
    (folder / file).write_text(text)
    return violations(folder)


def test_an_include_of_a_lower_layer_or_a_library_is_allowed(tmp_path):
    text = '#include <arrow/api.h>\n#include "iceberg/table.h"\n#include "base/error.h"\n'
    assert violations_of(tmp_path, "table/merge.cc", text) == []


@pytest.mark.parametrize(
    ("file", "included"),
    [
        ("iceberg/table.cc", "source/postgres/postgres.h"),
        ("source/postgres/stream.h", "table/writer.h"),
        ("base/error.cc", "../model/schema.h"),
    ],
)
def test_a_forbidden_include_is_named(tmp_path, file, included):
    [violation] = violations_of(tmp_path, file, f'#include "{included}"\n')
    assert file in violation and included in violation


def test_a_folder_that_the_table_lacks_is_named(tmp_path):
    [violation] = violations_of(tmp_path, "misc/helpers.h", "")
    assert "misc/" in violation


@pytest.mark.parametrize("target", ["demo", "test"])
def test_make_says_in_one_line_how_to_get_micromamba(tmp_path, target):
    make = subprocess.run(
        [shutil.which("make"), target],
        cwd=ROOT,
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert make.returncode != 0
    [line] = (make.stdout + make.stderr).splitlines()
    assert "micromamba is missing" in line and "install" in line
