"""How much of an archive is read. Each limit is far above real models; the manual states them."""

from scriptref.errors import InputError

MIB = 2**20

MAX_RECORDS = 100_000
MAX_DIRECTORY_BYTES = 16 * MIB
MAX_RECORD_NAME = 255
MAX_CODE_BYTES = 32 * MIB
MAX_PICKLE_BYTES = 64 * MIB
MAX_UNPACKED_BYTES = 8192 * MIB
MAX_NESTING = 500
MAX_INLINED_NODES = 1_000_000
MAX_SECONDS = 300
MAX_MEMORY_BYTES = 8192 * MIB


def enforce(amount: int, limit: int, what: str) -> None:
    """Refuse an `amount` above `limit`. `what` names the unit, as in "records"."""
    if amount > limit:
        raise InputError(f"has more than the limit of {limit:,} {what}")
