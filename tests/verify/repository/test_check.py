import json
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

import tilewright as tw
from tilewright.cli import main
from tilewright.errors import ArgumentValueError, CheckError

# It reads its data as a repository's tests do, and leaves files wherever it can.
FILL = """
#include <cstdlib>
#include "acl/acl.h"
__global__ __aicore__ void fill(GM_ADDR y) {
    AscendC::GlobalTensor<int32_t> out;
    out.SetGlobalBuffer((int32_t*)y);
    AscendC::InitGlobalMemory(out, COUNT, 7);
}
int main() {
    system("cp -r ../../../../math/NAME/tests/data . && touch $(dirname " __FILE__ ")/litter");
    int expected = 0, host[16];
    fscanf(fopen("data/seven.txt", "r"), "%d", &expected);
    void* y;
    aclrtMalloc(&y, 64, ACL_MEM_MALLOC_HUGE_FIRST);
    fill<<<1, 0, nullptr>>>(y);
    aclrtSynchronizeDevice();
    aclrtMemcpy(host, 64, y, 64, ACL_MEMCPY_DEVICE_TO_HOST);
    return host[0] != expected;
}
"""
EXAMPLES = {
    "broken": "int main() { return }",
    "fatal": "#include <csignal>\n#include <unistd.h>\nint main() { kill(getppid(), SIGKILL); }",
    "good": FILL.replace("COUNT", "16"),
    "short": FILL.replace("COUNT", "8"),
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    for name in [*EXAMPLES, "bare", "newer"]:
        for part in ("op_host", "op_kernel", "examples", "tests/data"):
            (root / "math" / name / part).mkdir(parents=True)
        (root / "math" / name / "tests/data/seven.txt").write_text("7")
    for name, text in EXAMPLES.items():
        (root / "math" / name / "examples/main.cpp").write_text(text.replace("NAME", name))
    (root / "math/newer/op_host/def.cpp").write_text('AICore().AddConfig("ascend310p");')
    return root


def test_each_operator_gets_a_row_whatever_becomes_of_the_others(repository, tmp_path, capsys):
    before, junit = sorted(repository.rglob("*")), tmp_path / "rows.xml"
    with pytest.raises(SystemExit) as ended:
        main(["check", str(repository), "--jobs", "2", "--json", "--junit", str(junit)])
    out, progress = capsys.readouterr()
    rows = {row["operator"]: row for row in json.loads(out)["rows"]}
    assert ended.value.code == 1
    assert {name: row["status"] for name, row in rows.items()} == {
        "math/bare": "skipped",
        "math/broken": "does not compile",
        "math/fatal": "crashed",
        "math/good": "passed",
        "math/newer": "skipped",
        "math/short": "findings",
    }
    assert rows["math/newer"]["reason"] == "it is for ascend310p"
    assert rows["math/short"]["programs"][0]["findings"][0]["file"].startswith(str(repository))
    assert "[6/6]" in progress
    assert sorted(repository.rglob("*")) == before
    cases = ElementTree.parse(junit).iter("testcase")
    assert {case.get("name"): [each.tag for each in case] for case in cases} == {
        "bare": ["skipped"],
        "broken": ["error"],
        "fatal": ["error"],
        "good": [],
        "newer": ["skipped"],
        "short": ["failure"],
    }


def test_the_table_has_a_line_for_each_operator_that_is_picked(repository, capsys):
    with pytest.raises(SystemExit) as ended:
        main(["check", str(repository), "--case", "Good", "--case", "math/bare"])
    assert ended.value.code == 0
    assert capsys.readouterr().out.splitlines() == [
        "math/bare  skipped  it brings no example and no kernel test",
        "math/good  passed",
        "",
        "RAN: 2 operators: passed 1, skipped 1",
    ]


def test_from_python_a_failure_raises_and_so_does_a_check_in_which_nothing_runs(repository):
    with ThreadPoolExecutor() as pool, pytest.raises(CheckError, match="short: findings"):
        tw.check(repository, only="short", executor=pool)
    with pytest.raises(ArgumentValueError, match="no example or kernel test under"):
        tw.check(repository, only="bare")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"on": "cpu"}, "on is for the check of one"), ({"only": "absent"}, "no operator 'absent'")],
)
def test_bad_options_are_refused(repository, options, words):
    with pytest.raises(ArgumentValueError, match=words):
        tw.check(repository, **options)


@pytest.mark.ci
def test_a_dask_cluster_takes_repositories_and_cases(repository):
    from distributed import Client, LocalCluster

    @tw.operator
    def doubled(x):
        return x + x

    with (
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        executor = client.get_executor()
        (row,) = tw.check(repository, only="good", executor=executor).rows
        options = {"on": "sim", "shapes": [(3, 50)], "dtypes": ["float32"], "executor": executor}
        assert tw.check(doubled, against=lambda x: 2 * x, **options).passed
        assert not tw.check(doubled, against=lambda x: 3 * x, strict=False, **options).passed
    assert row.status == "passed"
