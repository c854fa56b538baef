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
    *(alekit.report, alekit.load, alekit.fit_distribution, alekit.FittedDistribution),
    *(alekit.datasets.load_airquality, alekit.datasets.load_diamonds),
    *(alekit.Adapter, alekit.Training),
]
# Hooks that only alekit's own adapters use.
INTERNAL = {
    "unwrapped",
    "input_names",
    "own_weights",
    "level_orders",
    "least_squares",
    "event_times",
}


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


def _as_markdown(docstring):
    """Turn numpydoc's sections into lists."""
    text, *sections = re.split(r"\n(\w+)\n-{3,}\n", inspect.cleandoc(docstring))
    parts = [text.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        items = []
        for head, rest in re.findall(r"^(\S.*)((?:\n +.*)*)", body, re.M):
            name, _, kind = head.partition(" : ")
            item = (
                f"- `{name}`"
                + f" ({kind})" * bool(kind)
                + f": {' '.join(rest.split())}" * bool(rest)
            )
            items.append(textwrap.fill(item, 100, subsequent_indent="  "))
        parts += [f"{title}:", "\n".join(items)]
    return "\n\n".join(parts)


def api_page():
    parts = ["# API reference", "`python docs/build.py` writes this page from the docstrings."]
    for thing in PUBLIC:
        module = "alekit.datasets" if "datasets" in thing.__module__ else "alekit"
        parts.append(f"## {module}.{thing.__name__}")
        if inspect.isfunction(thing) or thing is alekit.Explainer:
            parts.append(f"`{thing.__name__}{_signature(thing)}`")
        parts.append(_as_markdown(thing.__doc__))
        for name, member in vars(thing).items() if inspect.isclass(thing) else ():
            is_method = inspect.isfunction(member)
            is_public = not name.startswith("_") and name not in INTERNAL
            if is_public and (is_method or isinstance(member, property)) and member.__doc__:
                parts.append(f"### {thing.__name__}.{name}")
                parts += [f"`{name}{_signature(member)}`"] if is_method else []
                parts.append(_as_markdown(member.__doc__))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (DOCS / "api.md").write_text(api_page(), "utf-8")
    images = DOCS / "images"
    images.mkdir(exist_ok=True)
    plt.rcParams["savefig.dpi"] = 110
    for page in sorted(DOCS.glob("*.md")):
        run_examples(page, images)
    for path in images.iterdir():
        if path.suffix != ".png":
            path.unlink()
