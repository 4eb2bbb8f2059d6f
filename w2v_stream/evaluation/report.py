"""An evaluation as one HTML page that needs no network."""

from dataclasses import asdict

import jinja2
from plotly.offline import get_plotlyjs

from w2v_stream.evaluation.summary import Summary


def render(summary: Summary, title: str) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.policies["json.dumps_kwargs"] = {"sort_keys": False}
    return pages.get_template("report.html").render(summary=asdict(summary), title=title, plotly=get_plotlyjs())
