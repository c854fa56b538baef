"""Write api.md from the docstrings, and images/ from the examples: python docs/build.py"""

import contextlib
import inspect
import re
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt

import alekit

DOCS = Path(__file__).resolve().parent
PUBLIC = [
    *(getattr(alekit, name) for name in ("Explainer", "Effects", "Effect", "NullDistribution")),
    *(alekit.compare, alekit.Comparison),
    *(alekit.report, alekit.load, alekit.fit_distribution, alekit.FittedDistribution),
    *(alekit.datasets.load_airquality, alekit.datasets.load_diamonds),
    *(alekit.Adapter, alekit.Training),
]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_examples(page, folder):
    """Run a page's examples in order, as one script that writes into `folder`."""
    plt.switch_backend("agg")
    names = {"__name__": "__main__"}
    with contextlib.chdir(folder):
        for code in examples(page):
            exec(compile(code, str(page), "exec"), names)
    plt.close("all")


def _signature(thing):
    parameters = inspect.signature(thing).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def _as_list(body):
    items = []
    for head, rest in re.findall(r"^(\S.*)((?:\n +.*)*)", body, re.M):
        name, _, kind = head.partition(" : ")
        item = (
            f"- `{name}`" + f" ({kind})" * bool(kind) + f": {' '.join(rest.split())}" * bool(rest)
        )
        items.append(textwrap.fill(item, 100, subsequent_indent="  "))
    return "\n".join(items)


def _as_markdown(docstring):
    """Turn numpydoc's sections into lists, paragraphs and code."""
    text, *sections = re.split(r"\n(\w+)\n-{3,}\n", inspect.cleandoc(docstring))
    parts = [text.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(
                re.sub(r"^>>>.*", r"```pycon\n\g<0>\n```", body.strip(), flags=re.M | re.S)
            )
        elif title in ("Notes", "References"):
            parts.append(body.strip())
        else:
            parts += [f"{title}:", _as_list(body)]
    return "\n\n".join(parts)


def documented():
    """Yield the heading level, name and object of everything public."""
    for thing in PUBLIC:
        module = "alekit.datasets" if "datasets" in thing.__module__ else "alekit"
        yield 2, f"{module}.{thing.__name__}", thing
        for name, member in vars(thing).items() if inspect.isclass(thing) else ():
            if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, property)):
                yield 3, f"{thing.__name__}.{name}", member


def api_page():
    parts = [
        "# API reference",
        "`python docs/build.py` writes this page from the docstrings. The examples import\n"
        "`alekit`, NumPy as `np` and pandas as `pd`.",
    ]
    for level, name, thing in documented():
        parts.append(f"{'#' * level} {name}")
        if inspect.isfunction(thing) or thing is alekit.Explainer:
            parts.append(f"`{thing.__name__}{_signature(thing)}`")
        parts.append(_as_markdown(thing.__doc__))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (DOCS / "api.md").write_text(api_page(), "utf-8")
    images = DOCS / "images"
    images.mkdir(exist_ok=True)
    plt.rcParams["savefig.dpi"] = 110
    for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        run_examples(page, images)
    for path in images.iterdir():
        if path.suffix != ".png":
            path.unlink()
