"""Twins for what orders accesses: flags, queues, SyncAll and the scalar cache."""

from tests.ascend.sim.probes import N
from tests.ascend.sim.twins.registry import flag, twin, unless
from tilewright import kernel as k

F = k.float32
MTE2_V, V_S = k.HardEvent.MTE2_V, k.HardEvent.V_S
ONE_LINE = k.CacheLine.SINGLE_CACHE_LINE


# Races between pipes.


@twin("race", r"Muls \(V\) reads bytes 0 to 255 of a, .* after DataCopy \(MTE2\) at .*:\d+.*MTE2_V")
def vector_reads_a_load(self, broken):
    a = self.a.Get(F)
    k.DataCopy(a, self.x, N)
    unless(broken, flag, MTE2_V)
    k.Muls(a, a, 2.0, N)
    self.store(a)


@twin("race", r"DataCopy \(MTE3\) reads .* after Muls \(V\).*VECOUT queue")
def store_reads_a_vector_result(self, broken):
    a = self.load()
    k.Muls(a, a, 2.0, N)
    unless(broken, flag, k.HardEvent.V_MTE3)
    k.DataCopy(self.y, a, N)


@twin("race", r"DataCopy \(MTE2\) writes bytes 32 to 63 of a.* after Abs \(V\).*which reads them")
def load_overwrites_a_source(self, broken):
    a, b = self.load(), self.b.Get(F)
    k.Abs(b, a, N)
    unless(broken, flag, k.HardEvent.V_MTE2)
    k.DataCopy(a[8], self.x, 8)
    self.store(b)


@twin("race", r"PipeBarrier<PIPE_MTE2>")
def two_loads_overlap(self, broken):
    a = self.a.Get(F)
    k.DataCopy(a, self.x, N)
    unless(broken, k.PipeBarrier, k.Pipe.MTE2)
    k.DataCopy(a, self.x, 8)
    self.store(a)


@twin("race", r"DataCopy \(MTE3\) reads .*inQueue\[0\].* after DataCopy \(MTE2\)")
def a_vecin_queue_does_not_protect_a_store(self, broken):
    self.through = k.TQue(k.VECIN_TO_VECOUT)
    self.pipe.InitBuffer(self.through, 1, 4 * N)
    queue = self.inQueue if broken else self.through
    tile = queue.AllocTensor(F)
    k.DataCopy(tile, self.x, N)
    queue.EnQue(tile)
    tile = queue.DeQue(F)
    k.DataCopy(self.y, tile, N)
    queue.FreeTensor(tile)


@twin("race", r"Abs \(V\) reads .* after Muls \(V\).*PipeBarrier<PIPE_V>", automatic=False)
def vector_after_vector_without_the_compiler(self, broken):
    a = self.load()
    k.Muls(a, a, 2.0, N)
    unless(broken, k.PipeBarrier, k.Pipe.V)
    k.Abs(a, a, N)
    self.store(a)


@twin(
    "race",
    r"GetValue \(S\) reads bytes 0 to 3 of b.* after WholeReduceMax \(V\).*V_S",
    automatic=False,
)
def scalar_reads_a_vector_result_too_early(self, broken):
    a, b = self.load(), self.b.Get(F)
    k.WholeReduceMax(b, a, N, 1, 1, 1, 8)
    k.PipeBarrier(k.Pipe.V)
    unless(broken, flag, V_S)
    a.SetValue(0, b.GetValue(0))
    self.store(a)


@twin("race", r"Div \(V\) reads .* after DataCopy \(MTE2\)")
def the_only_wait_is_in_a_loop_that_does_not_run(self, broken):
    a = self.a.Get(F)
    k.DataCopy(a, self.x, N)
    k.SetFlag(MTE2_V, 0)
    for _ in k.range(k.GetBlockIdx() + (0 if broken else 1)):
        k.WaitFlag(MTE2_V, 0)
    k.Div(a, a, a, N)
    self.store(a)


@twin("race", r"DataCopy \(MTE2\) reads bytes 0 to 255 of workspace.*MTE3_MTE2")
def a_load_reads_back_a_store(self, broken):
    k.DataCopy(self.work, self.load(), N)
    unless(broken, flag, k.HardEvent.MTE3_MTE2)
    k.DataCopy(self.b.Get(F), self.work, N)
    self.store(self.b.Get(F))


# Races between cores.


@twin("race", r"on core 1, .* writes bytes 96 to 127 of y.* of core 0 .*its own range", cores=2)
def cores_write_one_range(self, broken):
    start = k.GetBlockIdx() * (24 if broken else 32)
    k.DataCopy(self.y[start], self.load(), 32)


@twin("race", r"on core 1, .* reads .*workspace.* of core 0 .*SyncAll", cores=2)
def a_core_reads_what_another_wrote(self, broken):
    a = self.load()
    with k.when(k.GetBlockIdx() == 0):
        k.DataCopy(self.work, a, N)
    k.PipeBarrier(k.Pipe.ALL) if broken else k.SyncAll()
    k.DataCopy(self.b.Get(F), self.work, N)
    self.store(self.b.Get(F))


@twin("race", r"on core 1, .* writes .*workspace.* of core 0 .*which reads them", cores=2)
def a_core_overwrites_what_all_have_read(self, broken):
    a = self.load()
    k.DataCopy(self.b.Get(F), self.work, N)
    k.PipeBarrier(k.Pipe.ALL) if broken else k.SyncAll()
    with k.when(k.GetBlockIdx() == 1):
        k.DataCopy(self.work, a, N)
    self.store(a)


@twin("race", "use atomics", cores=3)
def cores_add_without_atomics(self, broken):
    a = self.load()
    self.store(a)
    k.SyncAll()
    unless(broken, k.SetAtomicAdd, F)
    k.DataCopy(self.y, a, N)
    k.SetAtomicNone()


# Flags and deadlock.


@twin("deadlock", "WaitFlag waits for ever: flag MTE2_V 1 is not set")
def a_wait_has_no_set(self, broken):
    k.SetFlag(MTE2_V, 0)
    k.WaitFlag(MTE2_V, 1 if broken else 0)
    self.store(self.load())


@twin("flag-misuse", "flag V_S 3 is set but never waited for")
def a_set_has_no_wait(self, broken):
    k.SetFlag(V_S, 3)
    unless(broken, k.WaitFlag, V_S, 3)
    self.store(self.load())


@twin("flag-misuse", "flag V_S 0 is set again while it is still up")
def a_flag_is_set_twice(self, broken):
    k.SetFlag(V_S, 0)
    unless(broken, k.WaitFlag, V_S, 0)
    flag(V_S)
    self.store(self.load())


@twin("deadlock", "SyncAll waits for ever: core 1 has returned", cores=2)
def a_core_skips_sync_all(self, broken):
    with k.when(k.GetBlockIdx() < (1 if broken else 2)):
        k.SyncAll()
    self.store(self.load())


@twin("deadlock", "SyncAll waits for 49 cores, but chip 910B2 runs only 48", cores=49)
def sync_all_among_more_cores_than_exist(self, broken):
    unless(not broken, k.SyncAll)
    self.store(self.load())


# Queues.


@twin("deadlock", "AllocTensor waits for ever: all 2 buffers of inQueue are in use")
def a_queue_runs_out(self, broken):
    for _ in k.range(3):
        unless(broken, self.inQueue.FreeTensor, self.inQueue.AllocTensor(F))
    self.store(self.load())


@twin("deadlock", "DeQue waits for ever: inQueue is empty")
def nothing_was_enqueued(self, broken):
    unless(broken, self.inQueue.EnQue, self.inQueue.AllocTensor(F))
    self.inQueue.FreeTensor(self.inQueue.DeQue(F))
    self.store(self.load())


@twin("queue-misuse", r"inQueue\[0\] is never freed")
def a_tensor_leaks(self, broken):
    unless(broken, self.inQueue.FreeTensor, self.inQueue.AllocTensor(F))
    self.store(self.load())


@twin("queue-misuse", r"FreeTensor is given inQueue\[0\], which is in its queue")
def a_queued_tensor_is_freed(self, broken):
    tile = self.inQueue.AllocTensor(F)
    unless(not broken, self.inQueue.EnQue, tile)
    self.inQueue.FreeTensor(tile)
    self.store(self.load())


@twin("queue-misuse", r"FreeTensor is given inQueue\[0\], which is free")
def a_tensor_is_freed_twice(self, broken):
    tile = self.inQueue.AllocTensor(F)
    self.inQueue.FreeTensor(tile)
    unless(not broken, self.inQueue.FreeTensor, tile)
    self.store(self.load())


@twin("queue-misuse", r"FreeTensor of outQueue is given a tensor of inQueue\[0\]")
def a_tensor_goes_to_another_queue(self, broken):
    (self.outQueue if broken else self.inQueue).FreeTensor(self.inQueue.AllocTensor(F))
    self.store(self.load())


@twin("queue-misuse", r"Duplicate writes bytes 0 to 255 of outQueue\[0\], which is free")
def a_tensor_is_used_after_it_is_freed(self, broken):
    tile = self.outQueue.AllocTensor(F)
    self.outQueue.FreeTensor(tile)
    k.Duplicate(tile if broken else self.b.Get(F), 0.0, N)
    self.store(self.load())


@twin("queue-misuse", "EnQue overfills deep, whose depth is 1")
def a_queue_is_too_shallow(self, broken):
    self.deep = k.TQue(k.VECIN, 1 if broken else 2)
    self.pipe.InitBuffer(self.deep, 2, 32)
    for _ in k.range(2):
        self.deep.EnQue(self.deep.AllocTensor(F))
    for _ in k.range(2):
        self.deep.FreeTensor(self.deep.DeQue(F))
    self.store(self.load())


@twin("queue-misuse", "past 8 buffers")
def queues_run_out_of_event_ids(self, broken):
    self.many = k.TQue(k.VECIN)
    self.pipe.InitBuffer(self.many, 9, 32)
    for _ in k.range(9 if broken else 6):  # a buffer that is never used takes no id
        self.many.FreeTensor(self.many.AllocTensor(F))
    self.store(self.load())


# The scalar cache.


@twin(
    "stale-cache",
    "on core 1, .*what SetValue .* of core 0 .* is still in that core's cache",
    cores=2,
)
def a_scalar_write_is_not_cleaned(self, broken):
    with k.when(k.GetBlockIdx() == 1):
        k.SyncAll()
        self.work.GetValue(0)
    with k.otherwise():
        self.work.SetValue(0, 5.0)
        unless(broken, k.DataCacheCleanAndInvalid, self.work, ONE_LINE)
        k.SyncAll()
        k.DataCopy(self.y, self.load(), N)
    k.SyncAll()


@twin("stale-cache", "GetValue takes bytes 0 to 3 of y from a cache line that was filled before")
def a_scalar_read_hits_an_old_line(self, broken):
    a = self.load()
    for _ in k.range(2):
        self.store(a)
        k.PipeBarrier(k.Pipe.ALL)
        unless(broken, k.DataCacheCleanAndInvalid, self.y, k.CacheLine.ENTIRE_DATA_CACHE)
        self.y.GetValue(0)


@twin("false-sharing", "core 1 .* whole 64-byte cache line .* bury bytes 0 to 3 .*core 0", cores=2)
def cores_share_a_cache_line(self, broken):
    self.work.SetValue(k.GetBlockIdx() * (1 if broken else 16), 1.0)
    self.store(self.load())


@twin("false-sharing", r"bury bytes 32 to 63 of workspace, written by DataCopy \(MTE3\)")
def a_dirty_line_buries_a_store(self, broken):
    a = self.load()
    self.work.SetValue(0, 1.0)
    unless(broken, k.DataCacheCleanAndInvalid, self.work, ONE_LINE)
    k.DataCopy(self.work[8], a, 8)
    self.store(a)


@twin("mode-left-on", "the mode of SetAtomicMax is still on when the kernel ends")
def an_atomic_mode_outlives_its_kernel(self, broken):
    self.store(self.load())
    k.SetAtomicMax(F)
    unless(broken, k.SetAtomicNone)


@twin("race", "on core 1, .* nothing orders it after DataCopy .* of core 0", cores=2)
def one_core_clears_what_all_add_to(self, broken):
    a = self.load()
    self.store(a)
    k.PipeBarrier(k.Pipe.ALL) if broken else k.SyncAll()
    k.SetAtomicAdd(F)
    k.DataCopy(self.y, a, N)
    k.SetAtomicNone()


@twin("race", "nothing orders it after DataCopy .* of core 0", cores=2)
def a_core_looks_once_in_place_of_polling(self, broken):
    a, flags = self.load(), self.work[128].ReinterpretCast(k.int32)
    with k.when(k.GetBlockIdx() == 0):
        flags.SetValue(0, 0)
        k.DataCacheCleanAndInvalid(flags, ONE_LINE)
    k.SyncAll()
    with k.when(k.GetBlockIdx() == 0):
        k.DataCopy(self.work, a, N)
        k.PipeBarrier(k.Pipe.ALL)
        flags.SetValue(0, 1)
    with k.otherwise():
        seen = k.var("seen", 0)
        with k.loop_while(seen == 0):
            k.DataCacheCleanAndInvalid(flags, ONE_LINE)
            seen.set(flags.GetValue(0) + int(broken))
        k.DataCopy(self.b.Get(F), self.work, N)
    self.store(a)
