"""w2v-stream, gensim and fastText without subwords on one text file: time from the file to vectors, and analogies.

    python benchmarks/word2vec.py                                      # a generated corpus and its questions
    python benchmarks/word2vec.py corpus.txt --analogies questions-words.txt

gensim reads through `corpus_file`, its fastest way. fastText is the program `fasttext` (a Debian and Homebrew package),
whose time includes writing its vectors, since it cannot be told not to. Each keeps its own learning rate.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors, Word2Vec

from w2v_stream import Item2Vec, TextFiles, evaluate_analogies, read_vectors
from w2v_stream.cli.output import print_table
from w2v_stream.events.text import unpacked
from w2v_stream.native.arrow import strings
from w2v_stream.storage.exchange.files import write_vectors
from w2v_stream.storage.exchange.vectors import Vectors

VARIANTS = [f"{a}-{o}" for o, a in product(["negative", "hierarchical"], ["skipgram", "cbow"])]
WINDOW, MIN_COUNT, SAMPLE, NEGATIVES = 5, 5, 1e-3, 5


def generate(corpus: Path, questions: Path, words: int) -> None:
    """Word `r3c7` occurs amid words typical of row 3, of column 7 and of neither, so r1c1 : r1c2 :: r2c1 : r2c2."""
    random, (rows, columns), length = np.random.default_rng(0), (400, 20), 12
    with corpus.open("w") as file:
        for _ in range(words // length):
            row, column = random.integers((rows, columns))
            kinds = random.choice([f"r{row}_", f"c{column}_", "w"], length, p=[0.25, 0.25, 0.5])
            ranks = (np.where(kinds == "w", 50_000, 20) ** random.random(length)).astype(int)  # Zipf's law
            sentence = [f"{kind}{rank}" for kind, rank in zip(kinds.tolist(), ranks.tolist(), strict=True)]
            sentence[length // 2] = f"r{row}c{column}"
            print(*sentence, file=file)
    picks = ((*random.choice(rows, 2, False), *random.choice(columns, 2, False)) for _ in range(5000))
    questions.write_text("".join(f"r{a}c{x} r{a}c{y} r{b}c{x} r{b}c{y}\n" for a, b, x, y in picks))


def ours(corpus: Path, architecture: str, objective: str, options: argparse.Namespace) -> tuple[float, Vectors]:
    settings = {"preset": "word2vec", "architecture": architecture, "objective": objective, "window": WINDOW}
    settings |= {"min_count": MIN_COUNT, "sample": SAMPLE, "dim": options.dim, "epochs": options.epochs}
    Item2Vec(**settings, workers=options.workers).learn(next(iter(TextFiles(corpus)))).snapshot()  # loads the kernels
    start = time.perf_counter()
    snapshot = Item2Vec(**settings, workers=options.workers).learn(TextFiles(corpus)).snapshot()
    return time.perf_counter() - start, Vectors.of(snapshot)


def gensim(corpus: Path, architecture: str, objective: str, options: argparse.Namespace) -> tuple[float, Vectors]:
    tree, start = objective == "hierarchical", time.perf_counter()
    settings = {"sg": architecture == "skipgram", "hs": tree, "negative": 0 if tree else NEGATIVES, "window": WINDOW}
    settings |= {"min_count": MIN_COUNT, "sample": SAMPLE, "vector_size": options.dim, "epochs": options.epochs}
    keyed = Word2Vec(corpus_file=str(corpus), **settings, workers=options.workers).wv
    return time.perf_counter() - start, Vectors(strings(keyed.index_to_key), keyed.vectors)


def fasttext(corpus: Path, architecture: str, objective: str, options: argparse.Namespace) -> tuple[float, Vectors]:
    out = corpus.with_name("fasttext")
    flags = {"input": corpus, "output": out, "loss": "hs" if objective == "hierarchical" else "ns", "neg": NEGATIVES}
    flags |= {"ws": WINDOW, "minCount": MIN_COUNT, "t": SAMPLE, "dim": options.dim, "epoch": options.epochs}
    flags |= {"thread": options.workers, "minn": 0, "maxn": 0, "bucket": 0, "verbose": 0}
    arguments = [part for name, value in flags.items() for part in (f"-{name}", str(value))]
    start = time.perf_counter()
    subprocess.run(["fasttext", architecture, *arguments], check=True)
    return time.perf_counter() - start, read_vectors(out.with_suffix(".vec"))


def compare_files(vectors: Vectors, folder: Path) -> None:
    keyed = KeyedVectors(vectors.dim)
    keyed.add_vectors(vectors.ids.to_pylist(), vectors.matrix)
    keyed.allocate_vecattrs(["count"], [int])
    rows = [[f"{len(vectors):,} vectors", "w2v-stream s", "gensim s"]]
    for path, binary in ((folder / "vectors.txt", False), (folder / "vectors.bin", True)):
        saves = seconds(write_vectors, vectors, path), seconds(keyed.save_word2vec_format, path, binary=binary)
        loads = seconds(read_vectors, path), seconds(KeyedVectors.load_word2vec_format, path, binary=binary)
        rows += [[f"save {path.suffix}", *saves], [f"load {path.suffix}", *loads]]
    print_table(rows)


def seconds(function, *arguments, **keywords) -> str:
    start = time.perf_counter()
    function(*arguments, **keywords)
    return f"{time.perf_counter() - start:.3f}"


def main(options: argparse.Namespace, folder: Path) -> None:
    corpus, questions = folder / "corpus.txt", options.analogies
    if options.text:  # unpacked, since the others cannot read it compressed
        with options.text.open("rb") as raw, corpus.open("wb") as plain:
            shutil.copyfileobj(unpacked(raw, options.text), plain)
    else:
        generate(corpus, questions := folder / "questions.txt", options.words)
    tools = {"w2v-stream": ours, "gensim": gensim, "fastText": fasttext}
    if not shutil.which("fasttext"):
        print("fastText is left out: the program `fasttext` is not installed.")
        del tools["fastText"]
    words = sum(map(len, TextFiles(corpus)))
    print(f"{words:,} words, {options.epochs} epochs, {options.dim} dimensions, {options.workers} threads\n")
    print(f"{'variant':23}{'tool':12}{'seconds':>8}{'M words/s':>11}{'analogies':>11}{'asked':>8}")
    for variant, (name, train) in product(options.variants, tools.items()):
        spent, vectors = train(corpus, *variant.split("-"), options)
        line = f"{variant:23}{name:12}{spent:8.1f}{words * options.epochs / spent / 1e6:11.2f}"
        if questions:
            answers = evaluate_analogies(vectors, questions, among=options.among)
            line += f"{answers.accuracy:11.3f}{answers.asked:8,}"
        print(line, flush=True)
    print()
    compare_files(vectors, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", nargs="?", type=Path, help="a sentence a line; may be compressed")
    parser.add_argument("--analogies", type=Path, help="questions about that text")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    parser.add_argument("--words", type=int, default=2_000_000, help="length of the generated corpus")
    parser.add_argument("--among", type=int, default=30_000, help="most frequent words that may answer")
    for flag, default in (("--dim", 128), ("--epochs", 2), ("--workers", 2)):
        parser.add_argument(flag, type=int, default=default)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
