import tilewright as tw
from tilewright.kernel import Chip

CHIPS = ["910B2", "310B"]
SMALL = Chip("small", vector_cores=6, ub_bytes=32768)


def simulate(op, *tensors, **options):
    """The output of a run that has no finding, and that writes each element exactly once."""
    run = tw.simulate(op, *tensors, **options)
    assert run.findings == []
    # A missed element would be a finding, so with the right total none is written twice.
    stored = [
        size
        for launch in run.launches
        for name, size in launch.stored_bytes.items()
        if name != "workspace"
    ]
    assert sum(stored) == _bytes(run.output)
    return run.output


def _bytes(output):
    return sum(map(_bytes, output)) if isinstance(output, tuple | list) else output.nbytes
