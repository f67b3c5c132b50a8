"""Comparing what an earlier release stored with what is written now."""


def within(then, now):
    """`now`, less the fields that `then` didn't have."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: within(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(within, then, now))
    return now
