"""Compares a recording with a golden one."""

import math


def differences(found, golden, *, may_gain_keys=False, path=""):
    """Yields one line for each difference. The order of keys counts, and the last digits of a float do not."""
    if isinstance(golden, dict) and isinstance(found, dict):
        keys = [key for key in found if key in golden or not may_gain_keys]
        # Protobuf's maps have no order.
        if sorted(keys) != sorted(golden) or (keys != list(golden) and not path.endswith("/outcome/clip")):
            yield f"{path}: the keys are {list(found)}, not {list(golden)}"
            return
        pairs = [(key, found[key], golden[key]) for key in golden]
    elif isinstance(golden, list) and isinstance(found, list) and len(found) == len(golden):
        pairs = [(index, *pair) for index, pair in enumerate(zip(found, golden, strict=True))]
    else:
        close = isinstance(found, float) and isinstance(golden, float) and math.isclose(found, golden, rel_tol=1e-12)
        if not close and (type(found), found) != (type(golden), golden):
            yield f"{path}: {found!r}, not {golden!r}"
        return
    for key, found_part, golden_part in pairs:
        yield from differences(found_part, golden_part, may_gain_keys=may_gain_keys, path=f"{path}/{key}")
