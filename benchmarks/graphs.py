"""w2v-stream and PecanPy on one generated graph: time from the edge list to vectors, and their quality.

Both get the same walks' and model's settings and threads, and leave compiling out of their times. PecanPy runs in the
mode that it advises for the graph, and in an environment of its own that `uv` makes, since it needs NumPy 1.
The walks are fewer and shorter than the defaults, so that PecanPy is done in a minute or so for each p and q.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COMMUNITY, INSIDE = 100, 0.7  # nodes in one, and the share of edges that stay within it
PECANPY = ["uv", "run", "--quiet", "--isolated", "--no-project", "--with", "pecanpy==2.0.9", "--with", "numpy<2"]
MODES = {(1, 1): "FirstOrderUnweighted", (0.5, 2): "SparseOTF"}  # by p and q


def generate(nodes: int, edges: int) -> np.ndarray:
    """Distinct edges in random order, with planted communities and heavy-tailed degrees."""
    random = np.random.default_rng(0)
    bounds = np.r_[0, np.cumsum(1 + random.pareto(2, nodes))]

    def between(low, high):
        return np.searchsorted(bounds, random.uniform(bounds[low], bounds[high], 2 * edges), "right") - 1

    sources, stays = between(0, nodes), random.random(2 * edges) < INSIDE
    first = sources // COMMUNITY * COMMUNITY
    targets = np.where(stays, between(first, np.minimum(first + COMMUNITY, nodes)), between(0, nodes))
    pairs = np.sort(np.c_[sources, targets][sources != targets], axis=1)
    keys = random.permutation(np.unique(pairs[:, 0] * nodes + pairs[:, 1]))[:edges]
    return np.c_[np.divmod(keys, nodes)]


def ours(file: Path, p: float, q: float, options: argparse.Namespace) -> tuple[float, list[str], np.ndarray]:
    from w2v_stream import Item2Vec, Walks

    def learn(edges):
        walks = Walks(edges, p=p, q=q, walks=options.walks, walk_length=options.length)
        settings = walks.model_settings(dim=options.dim, window=options.window, workers=options.workers)
        return Item2Vec(**settings).learn(walks).snapshot()

    learn([(n, n + 1) for n in range(100)])  # loads the kernels
    start = time.perf_counter()
    snapshot = learn(file)
    return time.perf_counter() - start, list(snapshot.ids), snapshot.vectors


def pecanpy(file: Path, p: float, q: float, options: argparse.Namespace) -> tuple[float, list[str], np.ndarray]:
    subprocess.run([*PECANPY, "python", __file__, *sys.argv[1:], "--as-pecanpy", file, str(p), str(q)], check=True)
    with np.load(file.with_suffix(".npz")) as saved:
        return float(saved["seconds"]), saved["ids"].tolist(), saved["vectors"]


def as_pecanpy(file: Path, p: float, q: float, options: argparse.Namespace) -> None:
    import numba
    from numba.core import event
    from pecanpy import pecanpy

    numba.set_num_threads(options.workers)
    start = time.perf_counter()
    with event.install_listener("numba:compile", compiling := event.TimingListener()):  # it compiles on every call
        graph = getattr(pecanpy, MODES[p, q])(p=p, q=q, workers=options.workers, random_state=0)
        graph.read_edg(str(file), weighted=False, directed=False)
        vectors = graph.embed(options.dim, options.walks, options.length - 1, options.window)  # it counts steps
    seconds = time.perf_counter() - start - compiling.duration
    np.savez(file.with_suffix(".npz"), seconds=seconds, ids=graph.nodes, vectors=vectors)


def quality(ids: list[str], vectors: np.ndarray, held_out: np.ndarray, nodes: int) -> tuple[float, float]:
    """The share of ten nearest nodes in a node's community, and the AUC of cosines for edges that were held out."""
    random, units = np.random.default_rng(0), np.zeros((nodes, vectors.shape[1]), np.float32)
    units[np.array(ids).astype(int)] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    shares = []
    for asked in random.integers(nodes, size=(10, 100)):
        cosines = units[asked] @ units.T
        cosines[np.arange(len(asked)), asked] = -1
        shares.append(np.argpartition(-cosines, 10)[:, :10] // COMMUNITY == asked[:, None] // COMMUNITY)
    sources, targets = units[held_out[:, 0]], units[held_out[:, 1]]
    true, false = (sources * targets).sum(axis=1), np.sort((sources * random.permutation(targets)).sum(axis=1))
    return np.mean(shares), np.searchsorted(false, true).mean() / len(false)


def main(options: argparse.Namespace, file: Path) -> None:
    held_out, edges = np.split(generate(options.nodes, options.edges + options.edges // 100), [options.edges // 100])
    np.savetxt(file, edges, "%d", "\t")
    print(f"{len(edges):,} edges of {options.nodes:,} nodes; {options.walks} walks of {options.length} from each")
    print(f"{options.dim} dimensions, window {options.window}, one epoch, {options.workers} threads\n")
    print(f"{'p, q':9}{'tool':12}{'seconds':>8}{'times ours':>12}{'community':>11}{'link AUC':>10}")
    for p, q in MODES:
        times = []
        for name, train in (("w2v-stream", ours), ("PecanPy", pecanpy)):
            seconds, ids, vectors = train(file, p, q, options)
            times.append(seconds)
            community, auc = quality(ids, vectors, held_out, options.nodes)
            line = f"{f'{p}, {q}':9}{name:12}{seconds:8.1f}{seconds / times[0]:12.1f}{community:11.3f}{auc:10.3f}"
            print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    defaults = {"edges": 1_000_000, "nodes": 50_000, "walks": 4, "length": 40, "dim": 128, "window": 10, "workers": 2}
    for flag, default in defaults.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--as-pecanpy", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_pecanpy:
        as_pecanpy(Path(options.as_pecanpy[0]), *map(float, options.as_pecanpy[1:]), options)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(options, Path(scratch) / "edges.tsv")
