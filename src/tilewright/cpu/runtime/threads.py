"""The worker threads. They are plain native threads, which never take the GIL.

The caller works too. Each participant starts on its own range of tasks, so it meets the same
data in every call, and then takes what is left of the others'. Nobody waits for a worker that
has not started, and a caller that finds the workers busy does its job alone.

Inside a PyTorch model, its OpenMP threads spin on every core between operators. Such calls borrow
those threads instead of competing with them.

A long call on the main thread runs Python's signal handlers between slices of its work. If one
raises, as Ctrl-C does, every participant stops after its current slice.
"""

from tilewright.cpu.codegen.builder import Module, Value
from tilewright.cpu.codegen.types import I32, I64, VOID, WORD
from tilewright.cpu.machine import MAX_THREADS, Machine
from tilewright.cpu.runtime.cpython import Native
from tilewright.cpu.runtime.tables import ALIGNMENT, NUMBER_WORDS, PIECE_WORDS, Setting

# What the tasks of a call share.
JOB, OPERANDS, SCRATCH, SCRATCH_BYTES, THREADS, IN_OPENMP = range(6)
THREAD_STATE = 6  # the caller's, if it looks for signals, or else 0
LAST_LOOK = 7  # when it last did, in microseconds
STOPPED = 8  # whether a handler has raised
NUMBERS = 9
CALL_WORDS = 10

_LINE_WORDS = ALIGNMENT // WORD
_TAKEN, _STARTED, _CALL, _PARTICIPANTS = range(4)  # the team's first line
_OPEN = 1 << 32  # the gate's flag; its low bits count the workers inside
_IDLE, _ASLEEP, _CALLED = range(3)  # a worker's signal
_SPINS = 4000  # roughly 100 microseconds
_LOOK_EVERY = 100_000  # microseconds; each look may have to wait for the GIL


class _Team:
    """The shared words, each group on cache lines of its own."""

    WORDS = _LINE_WORDS * (2 + 2 * MAX_THREADS)

    def __init__(self, code: Native) -> None:
        self.words = code.static("team", self.WORDS)
        self.gate = self.words + ALIGNMENT

    def share(self, index: Value) -> Value:
        """A participant's next task and its last, plus one."""
        return self.words + (2 + 2 * index) * ALIGNMENT

    def signal(self, index: Value) -> Value:
        """A worker's signal, then the lock that it sleeps on."""
        return self.share(index) + ALIGNMENT


def write(module: Module, machine: Machine) -> None:
    _write_look(Native(module, "look_for_signals", 1))
    _write_task(Native(module, "do_task", 3))
    _write_share(Native(module, "do_share", 1))
    _write_worker(Native(module, "worker", 1), machine)
    _write_guest(Native(module, "guest", 1), machine)
    _write_hire(Native(module, "hire", 1))
    _write_job(Native(module, "do_job", 1), machine)
    code = Native(module, "forget_workers", 0)  # in a forked child, which has none
    code.finish(code.get("memset", _Team(code).words, code.constant(0, I32), _Team.WORDS * WORD))


def _spin_while(code: Native, machine: Machine, word: Value, value: int, equal: bool) -> None:
    spins = code.variable(0)

    def waiting() -> Value:
        same = word.atomic_load().equals(value)
        return (same if equal else ~same) & (spins.get() < _SPINS)

    with code.loop(waiting):
        spins.add(1)
        if machine.is_x86:
            code.do("llvm.x86.sse2.pause")
        elif machine.is_arm:
            code.do("llvm.aarch64.isb", code.constant(15, I32))


def _wait_for_workers(code: Native, machine: Machine, call: Value) -> None:
    gate = _Team(code).gate
    _spin_while(code, machine, gate, 0, equal=False)
    with code.loop(lambda: gate.atomic_load().differs(0)):
        code.call("usleep", I32, code.constant(1, I32))  # frees this core for a preempted worker
        code.get("look_for_signals", call)


def _write_look(code: Native) -> None:
    """Only the caller's own thread may call this."""
    (call,) = code.args
    code.leave_if(call[THREAD_STATE].equals(0) | call[STOPPED].differs(0))
    time = code.stack(2)  # a timeval
    code.call("gettimeofday", I32, time, 0)
    now = time[0] * 1_000_000 + time.load(I32, WORD).cast(I64)
    since = now - call[LAST_LOOK]
    code.leave_if((since >= 0) & (since < _LOOK_EVERY))
    call[LAST_LOOK] = now
    code.do("PyEval_RestoreThread", call[THREAD_STATE])
    with code.when(code.fails("PyErr_CheckSignals")):
        (call + STOPPED * WORD).atomic("xchg", 1)
    code.get("PyEval_SaveThread")
    code.finish()


def _write_task(code: Native) -> None:
    call, task, participant = code.args
    starts, pieces = call[JOB][2], call[JOB][3]
    scratch = call[SCRATCH] + participant * call[SCRATCH_BYTES]
    with code.range(starts[task], starts[task + 1]) as index:
        piece = pieces + index * (PIECE_WORDS * WORD)
        operands = call[OPERANDS] + piece[2] * WORD
        numbers = call[NUMBERS] + piece[6] * (NUMBER_WORDS * WORD)
        with code.range(piece[3], piece[4], piece[5]) as begin:
            with code.when((call + STOPPED * WORD).atomic_load().differs(0)):
                code.emit(VOID, "fence seq_cst")
                code.finish()
            end = (begin + piece[5]).at_most(piece[4])
            code.get(piece[0], piece[1], operands, begin, end, numbers, scratch)
            with code.when(call[THREAD_STATE].differs(0) & participant.equals(0)):
                code.get("look_for_signals", call)
    code.emit(VOID, "fence seq_cst")  # streamed stores are not ordered with others
    code.finish()


def _write_share(code: Native) -> None:
    team, (participant,) = _Team(code), code.args
    call, participants = team.words[_CALL], team.words[_PARTICIPANTS]
    with code.range(participant, participant + participants) as owner:
        share = team.share(owner % participants)
        task = code.variable(share.atomic("add", 1))
        with code.loop(lambda: task.get() < share[1]):
            code.get("do_task", call, task.get(), participant)
            task.set(share.atomic("add", 1))
    code.finish()


def _write_worker(code: Native, machine: Machine) -> None:
    team, (index,) = _Team(code), code.args
    signal = team.signal(index)
    with code.loop(lambda: index > 0):  # for ever
        _spin_while(code, machine, signal, _IDLE, equal=True)
        with code.when(signal.atomic("max", _ASLEEP).equals(_IDLE)):
            code.call("PyThread_acquire_lock", I32, signal[1], code.constant(1, I32))
        signal.atomic("xchg", _IDLE)
        with code.when(team.gate.atomic_load() >= _OPEN):
            # The job may have ended since; once inside an open gate, it cannot.
            with code.when(team.gate.atomic("add", 1) >= _OPEN):  # noqa: SIM117
                with code.when(index < team.words[_PARTICIPANTS]):
                    code.get("do_share", index)
            team.gate.atomic("sub", 1)
    code.finish()


def _write_guest(code: Native, machine: Machine) -> None:
    """What each thread of an OpenMP team does."""
    team = _Team(code)
    call = team.words[_CALL]
    index = code.call(code.setting(Setting.OPENMP_THREAD_NUMBER), I32).cast(I64)
    code.leave_if(index >= team.words[_PARTICIPANTS])
    with code.when(call[THREAD_STATE].equals(0)):
        code.get("do_share", index)
        code.finish()
    # OpenMP's own barrier would not look for signals, so the caller waits at the gate first.
    team.gate.atomic("add", 1)
    code.get("do_share", index)
    team.gate.atomic("sub", 1)
    with code.when(index.equals(0)):
        _wait_for_workers(code, machine, call)
    code.finish()


def _write_hire(code: Native) -> None:
    """hire(participants): start the workers that are missing. Gives how many can take part."""
    team, (wanted,) = _Team(code), code.args
    with code.range(team.words[_STARTED] + 1, wanted) as index:
        lock = code.get("PyThread_allocate_lock")
        code.leave_if(lock.equals(0), index)
        code.call("PyThread_acquire_lock", I32, lock, code.constant(1, I32))
        team.signal(index)[1] = lock
        thread = code.get("PyThread_start_new_thread", code.address_of("worker"), index)
        with code.when(thread.equals(-1)):
            code.do("PyThread_free_lock", lock)
            code.finish(index)
        team.words[_STARTED] = index
    code.finish(wanted)


def _write_job(code: Native, machine: Machine) -> None:
    team, (call,) = _Team(code), code.args
    wanted, tasks = call[JOB][0].at_most(call[THREADS]), call[JOB][1]
    taken = team.words + _TAKEN * WORD
    with code.when(
        code.either(wanted > 1, lambda: taken.atomic("xchg", 1), lambda: wanted).differs(0)
    ):
        with code.range(0, tasks) as task:
            code.get("do_task", call, task, 0)
        code.finish()

    borrows = call[IN_OPENMP].differs(0) & code.setting(Setting.OPENMP_PARALLEL).differs(0)
    participants = code.either(
        borrows,
        lambda: wanted.at_most(code.call(code.setting(Setting.OPENMP_THREADS), I32).cast(I64)),
        lambda: code.get("hire", wanted),
    )
    team.words[_CALL], team.words[_PARTICIPANTS] = call, participants
    with code.range(0, participants) as index:
        share = team.share(index)
        share[0], share[1] = tasks * index // participants, tasks * (index + 1) // participants
    with code.when(borrows):
        usual = code.constant(0, I32)  # the team's size, and its flags
        parallel = code.setting(Setting.OPENMP_PARALLEL)
        code.call(parallel, VOID, code.address_of("guest"), 0, usual, usual)
        taken.atomic("xchg", 0)
        code.finish()
    team.gate.atomic("add", _OPEN)
    with (
        code.range(1, participants) as index,
        code.when(team.signal(index).atomic("xchg", _CALLED).equals(_ASLEEP)),
    ):
        code.do("PyThread_release_lock", team.signal(index)[1])
    code.get("do_share", 0)
    team.gate.atomic("sub", _OPEN)
    _wait_for_workers(code, machine, call)
    taken.atomic("xchg", 0)
    code.finish()
