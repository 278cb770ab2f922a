"""Twins for allocation, addresses and unwritten data."""

from tests.ascend.sim.probes import N
from tests.ascend.sim.twins.registry import twin, unless
from tilewright import kernel as k

F = k.float32


# Allocation.


@twin("unallocated", "extra never went through InitBuffer")
def a_buffer_has_no_memory(self, broken):
    self.extra = k.TBuf()
    unless(broken, self.pipe.InitBuffer, self.extra, 32)
    k.Duplicate(self.extra.Get(F), 0.0, 8)
    self.store(self.load())


@twin("unallocated", "pool never went through InitBufPool")
def a_pool_has_no_memory(self, broken):
    self.pool, self.extra = k.TBufPool(), k.TBuf()
    unless(broken, self.pipe.InitBufPool, self.pool, 64)
    self.pool.InitBuffer(self.extra, 32)
    self.store(self.load())


@twin("unallocated", "extra, which was given up by Reset")
def a_tensor_outlives_its_pool(self, broken):
    self.pool, self.extra = k.TBufPool(), k.TBuf()
    self.pipe.InitBufPool(self.pool, 64)
    self.pool.InitBuffer(self.extra, 64)
    old = self.extra.Get(F)
    self.pool.Reset()
    self.pool.InitBuffer(self.extra, 64)
    k.Duplicate(old if broken else self.extra.Get(F), 0.0, 8)
    self.store(self.load())


@twin("ub-exhausted", "extra needs 195104 bytes, but UB has only 195072 of 196608 left")
def buffers_exceed_ub(self, broken):
    self.extra = k.TBuf()
    self.pipe.InitBuffer(self.extra, 195072 + broken)
    self.store(self.load())


@twin("ub-exhausted", "Select overwrites the last 8192 bytes of UB, where extra lies")
def select_needs_the_end_of_ub(self, broken):
    self.extra = k.TBuf()
    self.pipe.InitBuffer(self.extra, 195072 - 8192 + broken)
    k.Duplicate(self.extra.Get(F), 1.0, (195072 - 8192) // 4 + broken)
    a, mask = self.load(), self.b.Get(k.uint8)
    k.CompareScalar(mask, a, 9.0, k.CMPMODE.GT, N)
    k.Select(a, mask, a, 0.0, k.SELMODE.VSEL_TENSOR_SCALAR_MODE, N)
    self.store(a)


# Addresses and lengths.


@twin("overrun", "Duplicate writes bytes 0 to 259 of a, which has 256 bytes")
def a_write_leaves_its_buffer(self, broken):
    k.Duplicate(self.a.Get(F), 1.0, N + broken)
    self.store(self.a.Get(F))


@twin("overrun", "Abs reads bytes -32 to -1 of b")
def a_read_starts_before_its_buffer(self, broken):
    a = self.load()
    k.Abs(self.b.Get(F)[8], self.b.Get(F)[-8 if broken else 0], 8)
    self.store(a)


@twin("overrun", "DataCopy reads bytes 512 to 543 of x, which has 256 bytes")
def a_load_leaves_its_tensor(self, broken):
    k.DataCopy(self.b.Get(F), self.x[128 if broken else 56], 8)
    self.store(self.load())


@twin("padding", "bytes 240 to 271 of x.*only the allocator's padding")
def a_load_touches_only_padding(self, broken):
    k.DataCopy(self.b.Get(F), self.x[60 if broken else 56], 8)
    self.store(self.load())


@twin("misaligned", "bytes 16 to 47 of b, but must start on a multiple of 32 bytes.*8 elements")
def an_operand_starts_inside_a_block(self, broken):
    a = self.load()
    k.Abs(self.b.Get(F)[4 if broken else 8], a, 8)
    self.store(a)


@twin("overlap", "Abs writes bytes 32 to 95 of a, which partly overlap its source, bytes 0 to 63")
def a_destination_overlaps_its_source(self, broken):
    a = self.load()
    k.Abs(a[8 if broken else 0], a, 16)
    self.store(a)


@twin("overlap", "Cast writes bytes 0 to 255 of a")
def a_cast_widens_in_place(self, broken):
    a, b = self.load(), self.b.Get(F)
    k.Cast(a if broken else b, a.ReinterpretCast(k.float16), k.RoundMode.CAST_NONE, N)
    self.store(a)


@twin("dropped-bytes", "DataCopy of 13 float32 elements drops the last 20 bytes.*DataCopyPad")
def a_copy_rounds_down(self, broken):
    k.DataCopy(self.b.Get(F), self.x, 13 if broken else 16)
    self.store(self.load())


@twin("dropped-bytes", "CompareScalar of 63 float32 elements compares only 0.*multiple of 64")
def a_comparison_rounds_down(self, broken):
    a = self.load()
    k.CompareScalar(self.b.Get(k.uint8), a, 0.0, k.CMPMODE.GT, N - broken)
    self.store(a)


@twin("bad-argument", "in Abs, the repeat count is 256, outside the range 0 to 255")
def a_repeat_count_wraps(self, broken):
    a = self.load()
    k.Abs(self.b.Get(F), a, k.Repeat(N, 255 + broken, (1, 1), (0, 0)))
    self.store(a)


@twin("bad-argument", "index 4 is outside table, whose length is 4")
def an_index_leaves_its_array(self, broken):
    a, table = self.load(), k.array("table", 4, 1.0)
    k.Muls(a, a, table[k.GetBlockIdx() + 3 + broken], N)
    self.store(a)


@twin("input-written", "writes bytes 0 to 255 of x, which is an input")
def an_input_is_written(self, broken):
    a = self.load()
    k.DataCopy(self.x if broken else self.work, a, N)
    self.store(a)


# Unwritten data.


@twin("unwritten-output", r"no core writes bytes 224 to 255 of y \(32 of its 256 bytes")
def the_tail_is_never_stored(self, broken):
    k.DataCopy(self.y, self.load(), 56 if broken else N)


@twin("unwritten-output", "fills bytes 252 to 255 of y from b with values made of unwritten data")
def fresh_memory_reaches_the_output(self, broken):
    a, b = self.load(), self.b.Get(F)
    k.Duplicate(b, 1.0, N - broken)
    k.Mins(b, b, 0.0, N)
    k.Add(b, b, a, N)
    self.store(b)


@twin("unwritten-output", "fills bytes 0 to 3 of y")
def the_filler_of_a_padded_load_is_summed(self, broken):
    a, b = self.load(), self.b.Get(F)
    k.DataCopyPad(
        b, self.x, k.DataCopyExtParams(1, 20), k.DataCopyPadExtParams(True, 0, 0 if broken else 3)
    )
    k.PipeBarrier(k.Pipe.ALL)
    k.ReduceSum(a, b, a, 8)
    self.store(a)


@twin("unwritten-output", "an atomic needs a start value")
def an_atomic_adds_to_fresh_memory(self, broken):
    a = self.load()
    unless(broken, k.DataCopy, self.y, a, N)
    k.SetAtomicAdd(F)
    self.store(a)
    k.SetAtomicNone()


@twin("unwritten-read", "GetValue reads bytes 32 to 35 of b, which hold no written data")
def a_scalar_reads_fresh_memory(self, broken):
    k.Duplicate(self.b.Get(F), 0.0, 8)
    self.b.Get(F).GetValue(7 + broken)
    self.store(self.load())


@twin("unread-load", "Duplicate overwrites bytes 0 to 255 of a, which were loaded at .* never read")
def a_load_is_overwritten_unread(self, broken):
    a = self.load()
    k.Duplicate(a if broken else self.b.Get(F), 0.0, N)
    self.store(a)
