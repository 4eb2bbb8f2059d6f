"""`w2v-stream score`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators

from w2v_stream.cli.options import Json, read_snapshot
from w2v_stream.cli.output import print_json, print_table
from w2v_stream.errors import InputError
from w2v_stream.evaluation.words import AMONG, evaluate_analogies, evaluate_similarities
from w2v_stream.storage.exchange.files import read_vectors
from w2v_stream.storage.exchange.vectors import Vectors

Files = Annotated[tuple[Path, ...], Parameter(consume_multiple=True)]


def score(
    model: Path,
    /,
    *,
    analogies: Files = (),
    similarities: Files = (),
    among: Annotated[int, Parameter(validator=validators.Number(gte=1))] = AMONG,
    case_sensitive: bool = False,
    as_json: Json = False,
) -> None:
    """Score word vectors on analogy and word-similarity files.

    Args:
        model: A model's folder, or a file of vectors.
        analogies: Files with four words a line, such as questions-words.txt.
        similarities: Files with two words and a rating a line, such as WordSim-353 and SimLex-999.
        among: Use only so many of the most frequent words.
        case_sensitive: Tell apart words that differ only in case.
    """
    if not analogies and not similarities:
        raise InputError("name a file with --analogies or --similarities")
    vectors = Vectors.of(read_snapshot(model)) if model.is_dir() else read_vectors(model, among)
    answered = {str(p): evaluate_analogies(vectors, p, among=among, case_sensitive=case_sensitive) for p in analogies}
    rated = {
        str(p): evaluate_similarities(vectors, p, among=among, case_sensitive=case_sensitive) for p in similarities
    }
    if as_json:
        kinds: dict[str, dict[str, Any]] = {"analogies": answered, "similarities": rated}
        print_json({kind: [{"file": name, **asdict(r)} for name, r in of.items()] for kind, of in kinds.items()})
        return
    rows = [["", "score", "asked", "skipped"]]
    for name, answers in answered.items():
        rows.append([name, f"accuracy {answers.accuracy:.3f}", f"{answers.asked:,}", f"{answers.skipped:,}"])
        for section, (correct, asked) in answers.sections.items():
            if section and asked:
                rows.append([f"  {section}", f"accuracy {correct / asked:.3f}", f"{asked:,}", ""])
    for name, r in rated.items():
        rows.append([name, f"Spearman {r.spearman:.3f}, Pearson {r.pearson:.3f}", f"{r.asked:,}", f"{r.skipped:,}"])
    print_table(rows)
