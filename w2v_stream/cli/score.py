"""`w2v-stream score`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from w2v_stream.cli.options import Json, read_snapshot
from w2v_stream.cli.output import print_json, print_table
from w2v_stream.errors import InputError
from w2v_stream.evaluation.settings import Questions

if TYPE_CHECKING:
    from w2v_stream.evaluation.words import Answers

QuestionFlags = Annotated[Questions | None, Parameter(name="*", group="Questions about words", consume_multiple=True)]


def score(model: Path, /, *, questions: QuestionFlags = None, as_json: Json = False) -> None:
    """Score word vectors on analogy and word-similarity files.

    Args:
        model: A model's folder, or a file of vectors.
    """
    from w2v_stream.evaluation.words import answer
    from w2v_stream.storage.exchange.files import read_vectors
    from w2v_stream.storage.exchange.vectors import Vectors

    questions = with_files(questions)
    vectors = Vectors.of(read_snapshot(model)) if model.is_dir() else read_vectors(model, questions.among)
    answers = answer(vectors, questions)
    if as_json:
        print_json(as_plain(answers))
        return
    rows = [["", "score", "asked", "skipped"]]
    for name, a in answers.analogies.items():
        rows.append([name, f"accuracy {a.accuracy:.3f}", f"{a.asked:,}", f"{a.skipped:,}"])
        for section, (correct, asked) in a.sections.items():
            if section and asked:
                rows.append([f"  {section}", f"accuracy {correct / asked:.3f}", f"{asked:,}", ""])
    for name, r in answers.similarities.items():
        rows.append([name, f"Spearman {r.spearman:.3f}, Pearson {r.pearson:.3f}", f"{r.asked:,}", f"{r.skipped:,}"])
    print_table(rows)


def with_files(questions: Questions | None) -> Questions:
    if not questions or not (questions.analogies or questions.similarities):
        raise InputError("name a file with --analogies or --similarities")
    return questions


def as_plain(answers: "Answers") -> dict[str, list[dict[str, Any]]]:
    return {kind: [{"file": name, **result} for name, result in of.items()] for kind, of in asdict(answers).items()}
