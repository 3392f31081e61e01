"""Split a large matrix into blocks that stay in the processor's cache."""

from collections.abc import Iterator

BLOCK_ENTRIES = 2**16


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices of a `rows` x `width` matrix, each of about `BLOCK_ENTRIES` entries."""
    step = max(16, BLOCK_ENTRIES // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
