"""TensorFlow's strided slice. Bit i of each mask says how to read entry i of the three lists."""

import tilewright as tw


@tw.operator(
    examples=[[(4, 7, 9), {"begin": (1, 0, 2), "end": (9999, -1, -2), "strides": (1, 2, 3)}]]
)
def strided_slice(
    x, *, begin, end, strides,
    begin_mask=0, end_mask=0, ellipsis_mask=0, shrink_axis_mask=0, new_axis_mask=0,
):  # fmt: skip
    def part(bit, start, stop, step):
        if int(new_axis_mask) & bit:
            return None
        if int(ellipsis_mask) & bit:
            return ...
        start = None if int(begin_mask) & bit else start
        stop = None if int(end_mask) & bit else stop
        return (start or 0) if int(shrink_axis_mask) & bit else slice(start, stop, step)

    entries = enumerate(zip(begin, end, strides, strict=True))
    return x[tuple(part(1 << i, *entry) for i, entry in entries)]
