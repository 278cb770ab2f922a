"""The sum of the rows that share each id."""

import tilewright as tw
from tilewright import lang


@tw.operator
def unsorted_segment_sum(data, segment_ids, *, num_segments):
    empty = lang.zeros(num_segments, *data.shape[1:], dtype=data.dtype)
    return lang.index_add(empty, 0, segment_ids, data)
