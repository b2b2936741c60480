"""Running functions on the partitions of a Dask DataFrame: the only importer of Dask."""

from __future__ import annotations

import copyreg
import functools
import io
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cloudpickle
import dask
import pandas as pd
from dask.sizeof import sizeof

from ...errors import InputError, QregError

#: The most bytes that one pass may bring to the client.
MAX_RETURNED_BYTES = 10**9

_PACKAGE = __name__.partition(".")[0]


class Partitions:
    """Some columns of a Dask DataFrame, which every pass computes afresh."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def __reduce__(self) -> tuple[Any, ...]:
        return Partitions, (self.frame,)

    @functools.cached_property
    def _parts(self) -> list[Any]:
        # Optimised once, because Dask's optimiser may merge partitions.
        return self.frame.to_delayed()

    def __len__(self) -> int:
        return len(self._parts)

    def map(self, function: Callable[..., Any], own: Mapping[int, Any], *args: Any) -> list[Any]:
        """Return ``function(partition, own[k], *args)`` for each partition k that `own` lists."""
        parcel = pack((function, args))

        def run(numbers: Sequence[int], allowance: float) -> dict[int, Any]:
            name = f"qreg-pass-{uuid.uuid4().hex}"
            tasks = [
                dask.delayed(functools.partial(_run, parcel, k, own[k], allowance), name=name)(
                    self._parts[k], dask_key_name=(name, k)
                )
                for k in numbers
            ]
            return dict(zip(numbers, dask.compute(*tasks), strict=True))

        found = run(list(own), MAX_RETURNED_BYTES / max(len(own), 1))
        # What exceeds a partition's share is fetched only once the total is known to be small.
        if withheld := {k: r.size for k, r in found.items() if isinstance(r, _Withheld)}:
            if (size := sum(withheld.values())) > MAX_RETURNED_BYTES:
                raise InputError(
                    f"This would bring {size / 1e9:,.2g} GB from the Dask partitions to the client "
                    f"in one pass, and the limit is {MAX_RETURNED_BYTES / 1e9:,.2g} GB. Use fewer "
                    "groups or columns, or a sample of the rows."
                )
            found |= run(list(withheld), float("inf"))
        return list(found.values())


@dataclass(frozen=True)
class _Withheld:
    size: int


def _run(parcel: bytes, number: int, own: Any, allowance: float, partition: pd.DataFrame) -> Any:
    function, args = _unpack(parcel)
    with noting(f"Found in partition {number} of the Dask DataFrame; any count is of its rows."):
        result = function(partition, own, *args)
    return result if (size := _size(result)) <= allowance else _Withheld(size)


def _size(value: Any) -> int:
    if isinstance(value, tuple | list):
        return sum(map(_size, value))
    ours = type(value).__module__.startswith(_PACKAGE) and hasattr(value, "__dict__")
    return _size(list(vars(value).values())) if ours else sizeof(value)


@contextmanager
def noting(place: str) -> Iterator[None]:
    """Add to an error which of the rows it speaks of."""
    try:
        yield
    except QregError as error:
        if not hasattr(error, "__notes__"):
            error.add_note(place)
        raise


def map_lazily(frame: Any, function: Callable[..., Any], meta: Any, in_memory: bool) -> Any:
    """Return ``function(partition, number)`` as a Dask collection with the columns of `meta`.

    A model whose rows are `in_memory` travels with them, and any other with what it has cached.
    """
    parcel = dask.delayed(cloudpickle.dumps(function) if in_memory else pack(function), pure=True)
    meta = meta.set_axis(frame._meta.index)
    return frame.map_partitions(_run_lazily, parcel, meta=meta, enforce_metadata=False)


def _run_lazily(partition: pd.DataFrame, parcel: bytes, partition_info: Any = None) -> Any:
    return _unpack(parcel)(partition, partition_info["number"])


class _Packer(cloudpickle.Pickler):
    """Keeps what models have cached, which a worker could not work out, and leaves the data out."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Partitions):
            return _Absent, ()
        if getattr(type(value), "caches_passes", False):
            return copyreg.__newobj__, (type(value),), vars(value)  # type: ignore[attr-defined]
        return super().reducer_override(value)


class _Absent:
    def map(self, *_: Any) -> Any:
        raise InputError("This needs another pass over the fitted rows, so it cannot be lazy.")


def pack(value: Any) -> bytes:
    """Serialise once for all tasks, in a form that Dask neither searches nor rebuilds."""
    with io.BytesIO() as file:
        _Packer(file).dump(value)
        return file.getvalue()


@functools.lru_cache(maxsize=1)
def _unpack(parcel: bytes) -> Any:
    return cloudpickle.loads(parcel)
