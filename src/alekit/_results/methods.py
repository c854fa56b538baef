"""A paragraph for a paper that says what was done."""

from alekit._results.about import About, Count
from alekit._results.records import Result

_REFERENCES = {
    "Apley and Zhu 2020": "Apley DW, Zhu J (2020). Visualizing the effects of predictor variables "
    "in black box supervised learning models. J R Stat Soc B 82(4):1059-1086.",
    "Friedman 2001": "Friedman JH (2001). Greedy function approximation: a gradient boosting "
    "machine. Ann Stat 29(5):1189-1232.",
    "Shah and Peters 2020": "Shah RD, Peters J (2020). The hardness of conditional independence "
    "testing and the generalised covariance measure. Ann Stat 48(3):1514-1538.",
    "Belloni et al. 2014": "Belloni A, Chernozhukov V, Hansen C (2014). Inference on treatment "
    "effects after selection among high-dimensional controls. Rev Econ Stud 81(2):608-650.",
    "Berrett et al. 2020": "Berrett TB, Wang Y, Barber RF, Samworth RJ (2020). The conditional "
    "permutation test for independence while controlling for confounders. J R Stat Soc B "
    "82(1):175-197.",
    "Okoli 2023": "Okoli C (2023). Statistical inference using machine learning and classical "
    "techniques based on accumulated local effects (ALE). arXiv:2310.09877.",
    "Holm 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scand J "
    "Stat 6(2):65-70.",
}
_MEASURED = {
    "effects": "accumulated local effects (Apley and Zhu 2020)",
    "interactions": "second-order accumulated local effects (Apley and Zhu 2020)",
    "partial_dependence": "partial dependence (Friedman 2001)",
}


def methods(result: Result) -> str:
    about = result.about
    text = " ".join([*_measuring(result), *_intervals(about), *_tests(about)])
    cited = [entry for key, entry in _REFERENCES.items() if key in text]
    return "\n".join([text, "", "References:", *sorted(cited)])


def _measuring(result: Result) -> list[str]:
    about, axes = result.about, [axis for term in result.terms for axis in term.axes]
    rows = f"{about.n_rows:,} {'held-out ' * about.is_held_out}rows"
    rows += "" if about.n_events is None else f" with {about.n_events:,} events"
    found = [
        f"We described the fitted {about.model} by {_MEASURED[about.kind]} on the "
        f"{about.scale()}, computed on {rows} with alekit {about.version}."
    ]
    if bins := [axis.n_cells for axis in axes if axis.kind == "bins"]:
        found.append(f"Numeric features had up to {max(bins)} bins.")
    if any(axis.has_missing for axis in axes):
        found.append("A missing value was treated as a value of its own.")
    elif any(term.n_left_out for term in result.terms):
        found.append("Rows outside a feature's grid were left out of that feature's effect.")
    found += ["Rows were weighted."] * (about.settings.get("weighted") == "True")
    found += ["Each row stood for its count of observations."] * ("counts" in about.settings)
    if about.heterogeneity_removed is not None:
        found.append(
            "Subgroups were sought as rules on the other features that explain how the local "
            "effects vary, chosen on half of the rows and confirmed on the other half."
        )
    elif about.by:
        found.append(f"Effects were estimated within each group of {about.label(about.by)}.")
    return found


def _intervals(about: About) -> list[str]:
    if (bootstrap := about.bootstrap) is None:
        return []
    unit = f"{about.n_clusters:,} clusters" if about.n_clusters else "rows"
    drawn = f"random halves of the {unit}" if bootstrap.halves else f"resamples of the {unit}"
    how = "with the model refitted to each" if bootstrap.refit else "with the model held fixed"
    text = (
        f"{100 * bootstrap.confidence_level:g}% intervals are bootstrap percentiles from "
        f"{bootstrap.n_replicates:,} {drawn}, {how} (seed {about.seed})."
    )
    failed = f"A further {len(bootstrap.failures):,} refits failed and were left out."
    widened = "They were widened by Student's t for the number of clusters."
    return [text, *[widened] * bool(about.n_clusters), *[failed] * bool(bootstrap.failures)]


def _tests(about: About) -> list[str]:
    if (testing := about.testing) is None:
        return []
    draws = Count(testing.fewest_draws, testing.most_draws)
    claim = (
        "a pair adds up" if about.kind == "interactions" else "a feature adds nothing to the others"
    )
    variance = "cluster-robust" if about.n_clusters else "robust"
    test = {
        "score": f"a score test of the hypothesis that {claim} (Shah and Peters 2020), with a "
        f"{variance} variance and controls chosen by double selection (Belloni et al. 2014)",
        "conditional": "a conditional permutation test (Berrett et al. 2020) with "
        f"{draws} refits per feature",
        "noise": f"{draws} refits with an added column of noise (Okoli 2023)",
    }[testing.method]
    test += f", on a random sample of {testing.n_sampled:,} rows" if testing.n_sampled else ""
    test += ", by a t approximation" * testing.approximate
    return [f"P-values are from {test}, and are also given with Holm's adjustment (Holm 1979)."]
