"""The saved file: a zip archive of ``model.json`` and ``.npy`` arrays, with no pickle.

What JSON lacks is written as an object with one key that starts with ``$``, such as
``{"$array": "arrays/0.npy"}``.
"""

from __future__ import annotations

import datetime
import json
import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

FORMAT = "qreg_toolkit"
VERSION = 1
MANIFEST = "model.json"


class UnsavableError(TypeError):
    """A value has no form in the file."""


class Encoder:
    """Turns values into JSON, collecting their arrays."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$float": repr(value)}
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: self(item) for key, item in value.items()}
            return {"$dict": self([list(pair) for pair in value.items()])}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            name = f"arrays/{len(self.arrays)}.npy"
            self.arrays[name] = value
            return {"$array": [name]}
        for tag, (kind, take_apart, _) in _TYPES.items():
            if isinstance(value, kind):
                return {tag: self(list(take_apart(value)))}
        raise UnsavableError(f"a {type(value).__name__} object")


def decode(node: Any, archive: ZipFile) -> Any:
    """Return the value that `Encoder` wrote as `node`."""
    if isinstance(node, list):
        return [decode(item, archive) for item in node]
    if not isinstance(node, dict):
        return node
    tag = next(iter(node), "")
    if not tag.startswith("$"):
        return {key: decode(item, archive) for key, item in node.items()}
    parts = decode(node[tag], archive)
    if tag == "$array":
        with archive.open(parts[0]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    if tag == "$float":
        return float(parts)
    return dict(parts) if tag == "$dict" else _TYPES[tag][2](*parts)


def checksum(manifest: Mapping[str, Any], archive: ZipFile) -> int:
    """Return a number that ties the manifest and the arrays together, so that an edit shows."""
    described = {key: value for key, value in manifest.items() if key != "checksum"}
    arrays = {part.filename: part.CRC for part in archive.infolist() if part.filename != MANIFEST}
    return zlib.crc32(json.dumps([described, arrays], sort_keys=True).encode())


def _zone_name(zone: Any) -> str | None:
    if zone is None:
        return None
    try:
        pd.Timestamp(0, tz=str(zone))
    except (KeyError, ValueError):
        raise UnsavableError(f"the time zone {zone}, which has no standard name") from None
    return str(zone)


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _instants(utc: Any, zone: str | None) -> Any:
    return pd.array(utc).tz_localize("UTC").tz_convert(zone) if zone else pd.array(utc)


def _objects(shape: list[int], items: list[Any]) -> Any:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _values(labelled: Any) -> Any:
    return labelled.to_numpy() if isinstance(labelled.dtype, np.dtype) else labelled.array


# Tag -> the type, its parts, and the value from its parts. A subclass goes before its base.
_TYPES: dict[str, tuple[Any, Callable[..., Any], Callable[..., Any]]] = {
    "$tuple": (tuple, lambda v: v, lambda *items: items),
    "$set": (set | frozenset, lambda v: v, lambda *items: set(items)),
    "$range": (range, lambda v: (v.start, v.stop, v.step), range),
    "$slice": (slice, lambda v: (v.start, v.stop, v.step), slice),
    "$nat": (type(pd.NaT), lambda v: (), lambda: pd.NaT),
    "$na": (type(pd.NA), lambda v: (), lambda: pd.NA),
    "$datetime": (datetime.datetime, lambda v: (v.isoformat(), _zone_name(v.tzinfo)), _timestamp),
    "$date": (datetime.date, lambda v: (v.isoformat(),), datetime.date.fromisoformat),
    "$timedelta": (datetime.timedelta, lambda v: (str(pd.Timedelta(v)),), pd.Timedelta),
    "$numpy_time": (np.datetime64 | np.timedelta64, lambda v: (np.array(v),), lambda v: v[()]),
    "$period": (pd.Period, lambda v: (str(v), v.freqstr), pd.Period),
    "$interval": (pd.Interval, lambda v: (v.left, v.right, v.closed), pd.Interval),
    "$objects": (np.ndarray, lambda v: (list(v.shape), v.ravel().tolist()), _objects),
    "$categorical": (
        pd.Categorical,
        lambda v: (v.codes, v.categories, bool(v.ordered)),
        pd.Categorical.from_codes,
    ),
    "$datetimes": (
        pd.arrays.DatetimeArray,
        lambda v: (np.asarray(v.tz_convert(None) if v.tz else v), _zone_name(v.tz)),
        _instants,
    ),
    "$timedeltas": (pd.arrays.TimedeltaArray, lambda v: (np.asarray(v),), pd.array),
    # Text is stored without its dtype, whose name depends on the version of pandas.
    "$extension": (
        pd.api.extensions.ExtensionArray,
        lambda v: (v.tolist(), None if v.dtype.type is str else str(v.dtype)),
        lambda items, dtype: pd.array(items, dtype) if dtype else _objects([len(items)], items),
    ),
    "$range_index": (
        pd.RangeIndex,
        lambda v: (v.start, v.stop, v.step, v.name),
        lambda *parts: pd.RangeIndex(*parts[:3], name=parts[3]),
    ),
    "$multi_index": (
        pd.MultiIndex,
        lambda v: [v.get_level_values(level) for level in range(v.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "$index": (
        pd.Index,
        lambda v: (_values(v), v.name),
        lambda values, name: pd.Index(values, name=name, tupleize_cols=False),
    ),
    "$series": (
        pd.Series,
        lambda v: (_values(v), v.index, v.name),
        lambda values, index, name: pd.Series(values, index, name=name),
    ),
}
