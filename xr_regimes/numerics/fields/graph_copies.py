"""Copies of dask arrays under new keys, which a scheduler takes for other work.

``dask.graph_manipulation`` is meant for this, but its copies still refer to the original tasks
wherever an array was sliced, joined or rechunked.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import dask
import dask.array as da
from dask._task_spec import DataNode, Task, TaskRef, convert_legacy_graph
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import key_split


def read_again(array: Any, signal: Any) -> Any:
    """A copy of the array whose first tasks wait for ``signal``."""
    return _copy_of(array, tokenize(array, signal.key), [], [signal])


def with_layers_computed(array: Any, names: list[str]) -> Any:
    """The array with the tasks of some layers replaced by their values.

    All is done on copies: a scheduler that knows a key keeps the task that it first had.
    """
    graph, token = array.dask, tokenize(array, names)
    keys = [key for name in names for key in graph.layers[name]]
    tasks, sources = convert_legacy_graph(dict(graph.cull(set(keys)))), keys
    if _can_be_copied(tasks):
        tasks, sources = _copied(tasks, token, names, []), [_renamed(key, token) for key in keys]
    copy = HighLevelGraph.from_collections(token, tasks)
    # Plain values, not futures: those die with a worker, and optimising a graph lets them go.
    computed = dask.compute(*(Delayed(source, copy, layer=token) for source in sources))
    values = dict(zip(keys, computed, strict=True))
    layers, dependencies = dict(graph.layers), dict(graph.dependencies)
    for name in names:
        layers[name] = {key: DataNode(key, values[key]) for key in graph.layers[name]}
        dependencies[name] = set()
    graph = HighLevelGraph(layers, dependencies).cull_layers([array.name])
    kept = da.Array(graph, array.name, array.chunks, meta=array._meta)
    return _copy_of(kept, f"{token}-kept", names, [])


def _copy_of(array: Any, token: str, names: list[str], signals: list[Any]) -> Any:
    tasks = convert_legacy_graph(dict(da.optimize(array.dask, array.__dask_keys__())))
    if not _can_be_copied(tasks):
        return array
    name, tasks = _renamed(array.name, token), _copied(tasks, token, [array.name, *names], signals)
    graph = HighLevelGraph.from_collections(name, tasks, signals)
    return da.Array(graph, name, array.chunks, meta=array._meta)


def _can_be_copied(graph: dict) -> bool:
    """False if it holds a peer-to-peer rechunk, which runs only once."""
    return not any(key_split(key) == "shuffle-barrier" for key in graph)


def _renamed(key: Any, token: str) -> Any:
    return (f"{key[0]}-{token}", *key[1:]) if isinstance(key, tuple) else f"{key}-{token}"


def _copied(graph: dict, token: str, names: Collection[str], signals: list[Any]) -> dict:
    """The tasks under new keys. Plain data keep theirs, except in the layers ``names``."""
    copies = {
        key: _renamed(key, token)
        for key, node in graph.items()
        if not isinstance(node, DataNode) or (isinstance(key, tuple) and key[0] in names)
    }
    tasks = {key: node for key, node in graph.items() if key not in copies}
    for key, copy in copies.items():
        node = graph[key]
        if inputs := {name: copies[name] for name in node.dependencies if name in copies}:
            tasks[copy] = node.substitute(inputs, key=copy)
        else:
            tasks[copy] = Task(copy, _first, node, *(TaskRef(signal.key) for signal in signals))
    return tasks


def _first(value: Any, *_signals: None) -> Any:
    return value
