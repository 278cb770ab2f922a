"""Writes the four core operators as contributions to ops-nn, and runs what they bring.

    python examples/contributions.py FOLDER [OPERATOR...]

Each one's unit tests and example run on the simulator, under `tilewright exec`. Those that launch
the kernel run twice: with the compiler's automatic synchronisation, and without it. A finding, even
a warning, counts as a failure. It needs g++ and GoogleTest.
"""

import json
import subprocess
import sys
import warnings
from pathlib import Path

import tilewright as tw

PROTOTYPES = Path(__file__).with_name("prototypes")
CONTRIBUTIONS = [
    ("fast_gelu_grad", "910B2"),
    ("softplus_v2_grad", "910B2"),
    ("softplus_v2_grad", "310B"),
    ("lp_norm_v3", "910B2"),
    ("foreach_round_off_number", "910B2"),
]


def write(name, chip, folder):
    return tw.export(
        getattr(tw, name),
        folder,
        prototype=PROTOTYPES / f"{name}.json",
        layout="ops-nn",
        broadcast=False,
        chip=chip,
    )


def programs(folder):
    """For each run: its title, its sources and its options."""
    yield "host tests", sorted(folder.glob("tests/ut/op_host/*.cpp")), []
    for title, pattern in (
        ("kernel test", "tests/ut/op_kernel/*.cpp"),
        ("example", "examples/*.cpp"),
    ):
        for option in "--auto-sync", "--no-auto-sync":
            yield f"{title}, {option}", sorted(folder.glob(pattern)), [option]


def passes(title, sources, options):
    command = [sys.executable, "-m", "tilewright", "exec", *sources, *options, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    findings = json.loads(done.stdout)["findings"] if done.stdout else []
    is_clean = done.returncode == 0 and not findings
    print(f"  {title}: {'passed, no finding' if is_clean else 'FAILED'}", flush=True)
    if not is_clean:
        print(done.stderr, *(each["message"] for each in findings), sep="\n", file=sys.stderr)
    return is_clean


def main(root, *names):
    chosen = [(name, chip) for name, chip in CONTRIBUTIONS if name in names or not names]
    if unknown := set(names) - {name for name, _ in chosen}:
        sys.exit(f"{', '.join(sorted(unknown))}: pass one of {', '.join(dict(CONTRIBUTIONS))}")
    warnings.filterwarnings("ignore", "CANN has a function")  # the prototypes prescribe the names
    results = []
    for name, chip in chosen:
        folder = write(name, chip, Path(root, chip, name))
        print(folder, flush=True)
        for title, sources, options in programs(folder):
            results.append(passes(title, sources, [*options, "--chip", chip]))
    print(f"{sum(results)} of {len(results)} runs passed on the simulator")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
