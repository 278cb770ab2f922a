"""Arithmetic of every dtype, from the few that the vector unit has.

The 910B and the 310B compute in float32 and int32, and compare and select only floats. So a typed
graph is *legalised* before its instructions are chosen:

- `reductions` leaves only reductions of 32-bit values. It runs before the stages are cut.
- `legalise` walks a routine's graph. It widens narrow integers to *words* (int32, see `words`),
  splits int64 into `pairs` of words, and expands the `emulations`: division, gcd, shifts, fmod.
- `storage` converts between those forms and tiles as they lie in memory.
- `selection` gives each legal node its instruction.

`bounds` tells them all when an integer is small enough for something cheaper.
"""
