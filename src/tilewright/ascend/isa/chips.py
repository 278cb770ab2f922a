"""The chips: what each has, and how fast it is."""

from dataclasses import dataclass, field, replace

from tilewright.ascend.isa.architectures import ARCHITECTURES, VECTOR_CORE, Architecture
from tilewright.errors import ArgumentTypeError, ArgumentValueError

BLOCK = 32  # bytes; the unit of UB addresses
REPEAT = 256  # bytes that a vector instruction handles at once
CACHE_LINE = 64  # bytes in a line of a core's scalar cache
GRANULE = 512  # bytes in a request to GM, and the alignment of every tensor
MAX_BUFFERS = VECTOR_CORE.max_buffers
MAX_QUEUE_BUFFERS = VECTOR_CORE.event_ids  # of one position: each holds an event id


@dataclass(frozen=True)
class Timing:
    """The constants of the time estimate. The defaults describe a 910B2."""

    megahertz: float = 1800
    l2_bytes: int = 192 << 20
    # Fitted to published kernel times; docs/simulator.md has the method.
    memory_gb_per_s: float = 1300
    launch_microseconds: float = 1.1
    launch_microseconds_per_core: float = 0.02
    l2_write_share: float = 0.36  # of L2, the part that keeps results until the kernel ends
    # Derived from published measurements of single instructions.
    l2_gb_per_s: float = 5500
    core_memory_bytes_per_cycle: float = 32
    core_l2_bytes_per_cycle: float = 64
    load_latency_cycles: float = 188
    store_latency_cycles: float = 167
    # Assumed: we found no measurement.
    sync_all_cycles: float = 1000
    # What a vector instruction costs beyond its repeats, from published measurements.
    vector_start_cycles: float = 22

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_rate = name == "megahertz" or name.endswith(("_per_s", "_per_cycle"))
            if (
                not isinstance(value, int | float)
                or not 0 <= value < 1e15
                or (is_rate and not value)
            ):
                raise ArgumentValueError(
                    f"{name}={value!r} is not valid for a chip's timing; "
                    f"pass a number {'above 0' if is_rate else 'of at least 0'}"
                )


@dataclass(frozen=True)
class Chip:
    """The vector side of an Ascend chip. `architecture` names its instruction set."""

    name: str
    vector_cores: int
    ub_bytes: int
    architecture: str = "910B"
    ub_held_back: int = 0  # bytes of UB that host tiling is not told about
    select_scratch: int = 0  # bytes at the end of UB that Select overwrites
    bfloat16: bool = True
    timing: Timing = field(default_factory=Timing)

    def __post_init__(self) -> None:
        limits = {
            "vector_cores": (1, 1024),
            "ub_bytes": (BLOCK, 16 << 20),
            "ub_held_back": (0, self.ub_bytes),
            "select_scratch": (0, self.ub_bytes),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if not isinstance(value, int) or not low <= value <= high:
                raise ArgumentValueError(
                    f"{name}={value!r} is not valid for a chip; "
                    f"pass an integer from {low} to {high}"
                )
        if self.ub_bytes % BLOCK:
            raise ArgumentValueError(
                f"ub_bytes={self.ub_bytes} is not valid for a chip; pass a multiple of {BLOCK}"
            )
        if self.architecture not in tuple(ARCHITECTURES):
            raise ArgumentValueError(
                f"architecture={self.architecture!r} is not known; "
                f"pass {' or '.join(map(repr, ARCHITECTURES))}"
            )

    @property
    def traits(self) -> Architecture:
        return ARCHITECTURES[self.architecture]

    @property
    def soc(self) -> str:
        """What build scripts call it."""
        own, socs = f"ascend{self.name.lower()}", self.traits.socs
        return own if own in socs else next(iter(socs))


_910B2 = Chip("910B2", 48, 196608, ub_held_back=256, select_scratch=8192)
_310B_TIMING = Timing(megahertz=1224, l2_bytes=4 << 20, memory_gb_per_s=21, l2_gb_per_s=313)
_950_TIMING = Timing(
    megahertz=1650,
    l2_bytes=128 << 20,
    memory_gb_per_s=1450,
    l2_gb_per_s=5000,
    vector_start_cycles=35,
)

CHIPS: dict[str, Chip] = {
    chip.name: chip
    for chip in (
        replace(_910B2, name="910B1", timing=Timing(megahertz=1850)),
        _910B2,
        replace(_910B2, name="910B3", vector_cores=40),
        replace(
            _910B2, name="910B4", vector_cores=40, timing=Timing(megahertz=1500, l2_bytes=96 << 20)
        ),
        replace(_910B2, name="910_93"),
        Chip("310B", 1, 253952, "310B", timing=_310B_TIMING),
        Chip("950", 64, 253952, "950", timing=_950_TIMING),
    )
}
DEFAULT_CHIP = "910B2"
_OTHER_NAMES = {"910B": DEFAULT_CHIP, "950PR": "950", "950DT": "950", "910_95": "950"}
# What an operator's definition calls the chips. Each name may go on, as in ascend910b1.
_BY_SOC = {
    "ascend910b": DEFAULT_CHIP,
    "ascend910_93": "910_93",
    "ascend310b": "310B",
    "ascend950": "950",
    "ascend910_95": "950",
}


def find_chip(chip: Chip | str) -> Chip:
    """A chip by name, in any case and with or without "Ascend" before it."""
    if isinstance(chip, Chip):
        return chip
    if not isinstance(chip, str):
        raise ArgumentTypeError(f"chip is {chip!r}; pass a name such as '910B2', or a Chip")
    name = chip.strip().upper().removeprefix("ASCEND")
    found = CHIPS.get(_OTHER_NAMES.get(name, name))
    if found is None:
        raise ArgumentValueError(
            f"chip {chip!r} is not known; use one of {', '.join(CHIPS)}, "
            "or describe your own with tilewright.kernel.Chip"
        )
    return found


def chip_of_soc(soc: str) -> str | None:
    """The chip that stands for one that a project names, if it is simulated."""
    return next((chip for start, chip in _BY_SOC.items() if soc.lower().startswith(start)), None)


def whole_blocks(size: int) -> int:
    """A count of bytes, rounded up to whole blocks."""
    return -(-size // BLOCK) * BLOCK
