"""Text formatting for messages."""


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, with a plural "s" unless `count` is 1, as in "1,200 trials"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
