"""Dask-backed inputs that count how often they are read, and how much of them is held."""

import threading
import uuid
import weakref

import dask.array as da

_METERS = {}


class Meter:
    """``passes``: values read over the array's size. ``peak``: the most of it in memory at once."""

    def __init__(self, values):
        self.values, self.passes, self.held, self.peak = values, 0.0, 0.0, 0.0
        self.lock = threading.RLock()

    def read(self, key):
        block = self.values[key].copy()
        share = block.size / self.values.size
        with self.lock:
            self.passes += share
            self.held += share
            self.peak = max(self.peak, self.held)
        weakref.finalize(block, self.release, share)
        return block

    def release(self, share):
        with self.lock:
            self.held -= share


class _Source:
    """Finds its meter by name, so that copies made by dask share it."""

    def __init__(self, name, values):
        self.name, self.shape, self.dtype, self.ndim = name, values.shape, values.dtype, values.ndim

    def __getitem__(self, key):
        return _METERS[self.name].read(key)


def metered(field, chunks):
    """The DataArray, dask-backed with these chunks, and its meter."""
    name = f"source-{uuid.uuid4().hex}"
    _METERS[name] = Meter(field.values)
    chunks = field.variable.chunk(chunks).chunks
    meta = field.values[(slice(0),) * field.ndim]
    lazy = da.from_array(_Source(name, field), chunks, name=name, meta=meta)
    return field.copy(data=lazy), _METERS[name]


def small_cluster():
    """A client of two single-threaded workers on loopback, in this process so that meters work."""
    from distributed import Client

    where = {"processes": False, "host": "127.0.0.1", "protocol": "tcp://"}
    return Client(n_workers=2, threads_per_worker=1, dashboard_address=None, **where)
