"""What the designs have in common."""

from tilewright import kernel as k

BLOCK_BYTES = 32
BUFFER_NUM = 2


def copy(dst: k.Tensor, src: k.Tensor, count: k.Number) -> None:
    """Between GM and UB. A partial block is moved exactly, so nothing past a tensor is touched."""
    size = count * dst.dtype.itemsize
    with k.when(size % BLOCK_BYTES == 0):
        k.DataCopy(dst, src, count)
    with k.otherwise():
        padding = [k.DataCopyPadExtParams()] if dst.is_local else []
        k.DataCopyPad(dst, src, k.DataCopyExtParams(1, size), *padding)


def copy_within_ub(chip: k.Chip, dst: k.Tensor, src: k.Tensor, count: k.Number) -> None:
    if not chip.traits.has_local_copy:
        k.Adds(dst, src, 0, count)
    else:
        k.DataCopy(dst, src, count)


def require_work(host: k.Host, length: k.Number) -> None:
    host.require(length > 0, "pass a tensor that is not empty")
    host.require((host.cores > 0) & (host.ub_bytes > 0), "use a chip that has cores and UB")


def require_same_shape(host: k.Host, first: str, second: str) -> None:
    a, b = host.shape(first), host.shape(second)
    message = f"give {first} and {second} one shape; this kernel does not broadcast"
    host.require(a.rank == b.rank, message)
    for axis in k.range(a.rank, name="axis"):
        host.require(a[axis] == b[axis], message)
