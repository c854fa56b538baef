"""The command line, from arguments to files and exit codes."""

import json
import subprocess
import sys
import warnings
from typing import NamedTuple

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from helpers import mixed, real_table
from pandas.testing import assert_frame_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import alekit
from alekit._cli.app import main

X, y = mixed(150)
X["g"] = X.g.cat.reorder_categories(list("pqrstu"))


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def statistics(self):
        assert self.code == 0, self.err
        return pd.DataFrame(json.loads(self.out)["statistics"])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    monkeypatch.delenv("ALEKIT_DEBUG", raising=False)
    X.assign(y=y).to_csv("data.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["alekit", "explain", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code, *capsys.readouterr())

    return run


def test_demo_writes_the_full_report(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "alekit", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Out-of-bag score: R" in done.stdout
    page = (tmp_path / "alekit-demo.html").read_text("utf-8")
    assert all(part in page for part in ["95% interval", "Holm p", "The strongest pairs", "Temp"])


def test_diamonds_by_default_prints_statistics_and_writes_the_plot(run, tmp_path):
    alekit.datasets.load_diamonds().to_csv("diamonds.csv", index=False)
    done = run("diamonds.csv --target PRICE")
    assert "Out-of-bag score: R² 0.9" in done.out
    assert "clarity" in done.out
    assert (tmp_path / "diamonds-effects.png").read_bytes().startswith(b"\x89PNG")


def test_json_is_repeatable_and_equals_the_saved_result(run):
    line = "data.csv --target y --fit linear --features a,g --p-values --bootstrap 5"
    line += " --pairs a:g --json"
    first = run(f"{line} --out fx.alekit")
    assert first.out == run(line).out != run(f"{line} --seed 1").out
    assert "data.csv" not in first.out
    assert_frame_equal(first.statistics, alekit.load("fx.alekit").statistics())
    assert json.loads(first.out)["pairs"][0]["term"] == "a:g"


@pytest.mark.parametrize("fit", ["forest", "boosting", "linear"])
@pytest.mark.parametrize(
    "outcome", ["--target y --weights w", "--target label --class HIGH", "--time days --event died"]
)
def test_each_built_in_model_on_a_messy_frame(run, fit, outcome):
    rng = np.random.default_rng(0)
    frame = mixed(150, missing=True)[0].assign(
        id=range(150),
        remark=[f"free text {i}" for i in range(150)],
        when=pd.date_range("2020", periods=150)[rng.permutation(150)],
        smoker=rng.choice(["TRUE", "FALSE", ""], 150),
    )
    columns = {
        "y": y,
        "w": 1 + X.flag,
        "label": np.where(y > y.median(), "high", "low"),
        "days": np.exp(-y / 3),
        "died": "yes",
    }
    frame.assign(
        **{name: values for name, values in columns.items() if name in outcome.split()}
    ).to_csv("data.csv", index=False)
    done = run(f"data.csv {outcome} --fit {fit} --json")
    assert set(done.statistics.term) == {"a", "k", "flag", "g", "when", "smoker"}
    assert done.statistics.term[0] in ("a", "k", "g")
    assert "Left out 'id'" in done.err
    assert "Left out 'remark'" in done.err
    score = json.loads(done.out)["score"]
    assert 0.5 < next(score[name] for name in ("r2", "auc", "concordance") if name in score) < 1


def saved_models():
    encoder = make_column_transformer((OneHotEncoder(), ["g"]), remainder="passthrough")
    forest = make_pipeline(encoder, RandomForestRegressor(5))
    chosen = make_pipeline(encoder, SelectKBest(f_regression, k=7), Ridge())
    search = GridSearchCV(chosen, {"ridge__alpha": [1, 9]}, scoring="r2", cv=KFold(3))
    boosted = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True)
    cats = catboost.CatBoostRegressor(5, cat_features=["g"], verbose=0, allow_writing_files=False)
    return {
        "m.skops": (forest, skops.io.dump),
        "search.skops": (search, skops.io.dump),
        "m.joblib --allow-pickle": (forest, joblib.dump),
        "m.json": (boosted, type(boosted).save_model),
        "m.ubj": (boosted, type(boosted).save_model),
        "m.txt": (
            lightgbm.LGBMRegressor(n_estimators=5, verbose=-1),
            lambda m, path: m.booster_.save_model(path),
        ),
        "m.cbm": (cats, type(cats).save_model),
    }


@pytest.mark.parametrize("flags", saved_models())
def test_saved_models_give_the_librarys_result(run, flags):
    model, save = saved_models()[flags]
    save(model.fit(X, y), flags.split()[0])
    X.assign(y=y, extra="text").iloc[:, ::-1].to_csv("data.csv", index=False)
    expected = alekit.Explainer(model, X, y.rename("y")).effects().statistics()
    assert_frame_equal(
        run(f"data.csv --model {flags} --target y --json").statistics, expected, atol=1e-5
    )


def test_files_that_can_run_code_need_the_flag(run):
    model = make_pipeline(FunctionTransformer(np.loadtxt), RandomForestRegressor())
    joblib.dump(model, "m.pkl")
    skops.io.dump(model, "m.skops")
    for name in ("m.pkl", "m.skops"):
        done = run(f"data.csv --model {name}")
        assert (done.code, "--allow-pickle" in done.err) == (2, True)


def test_tables_keep_text_as_text(run):
    levels = dict(zip("pqrstu", ["=1+1", "@x", "-1", "<script>", "$a_$", "+cmd"], strict=True))
    X.assign(y=y, g=X.g.map(levels)).rename(columns={"a": "=A1"}).to_csv("data.csv", index=False)
    assert run("data.csv --target y --fit linear --tables out --by flag --pairs all").code == 0
    effects = pd.read_csv("out/effects.csv", dtype=str)
    assert set(effects.level[effects.feature == "g"]) == {
        "'=1+1",
        "'@x",
        "-1",
        "<script>",
        "$a_$",
        "'+cmd",
    }
    assert "'=A1" in set(pd.read_csv("out/statistics.csv").term)
    assert len(pd.read_csv("out/pair_statistics.csv")) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.csv --target y", "no file absent.csv"),
        ("data.csv", "--target"),
        ("data.csv --target flg", "Did you mean 'flag'?"),
        ("data.csv --target y --pairs a:z", "no column 'z'"),
        ("data.csv --target y --out nowhere/r.html", "does not exist"),
        ("data.csv --target y --out r.docx", "must end in"),
        ("data.csv --target y --checkpoint data.csv", "over the input"),
        ("effects.csv --target y --tables .", "over the input"),
        ("data.csv --time a", "both --time and --event"),
        ("data.csv --time k --event flag", "none negative"),
        ("data.csv --target g --task regression", "needs numbers"),
        ("data.csv --target y --model absent.cbm", "no model file"),
        ("data.csv --target y --encoding klingon", "--encoding"),
        ("data.csv --target y --offset a", "no --offset"),
        ("data.csv --target y --no-header --header-row 2", "either"),
        ("data.csv --target y --bins 0", "--bins"),
    ],
)
def test_mistakes_fail_before_the_work(run, tmp_path, line, message):
    X.assign(y=y).to_csv("effects.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run(line)
    assert (done.code, done.out) == (2, "")
    assert message in done.err
    assert "Fitting" not in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("module", "line", "extra"),
    [
        ("python_calamine", "data.xlsx --target y", "excel"),
        ("pyreadstat", "data.sav --target y", "stats"),
        ("pyarrow", "data.parquet --target y", "parquet"),
        ("sksurv.ensemble", "data.csv --time flag --event event", "survival"),
        ("skops.io", "data.csv --model PK", "skops"),
        ("lightgbm", "data.csv --model tree", "lightgbm"),
        ("xgboost", "data.csv --model {learner", "xgboost"),
        ("catboost", "data.csv --model CBM1", "catboost"),
    ],
)
def test_a_missing_library_names_its_extra(run, tmp_path, monkeypatch, module, line, extra):
    X.assign(event=1).to_csv("data.csv", index=False)
    for name in ("data.xlsx", "data.parquet", "data.sav", "PK", "tree", "{learner", "CBM1"):
        (tmp_path / name).write_text(name)
    monkeypatch.setitem(sys.modules, module, None)
    assert f'".[{extra}]"' in run(line).err


def test_help_has_examples(run):
    assert "--target price" in run("--help").out


def test_a_boosters_unnamed_classes_are_checked_against_the_target(run):
    labels = np.where(y > y.median(), "high", "low")
    X.assign(y=labels).to_csv("data.csv", index=False)
    for positive in ("low", "high"):
        model = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True)
        model.fit(X, labels == positive).save_model(f"{positive}.json")
    assert "probability of y = low" in run("data.csv --model low.json --target y --tables t").out
    assert "not y's in sorted order" in run("data.csv --model high.json --target y --json").err


@pytest.mark.parametrize("flags", saved_models())
def test_codes_with_leading_zeros_reach_a_saved_model_as_text(run, flags):
    coded = X.assign(g=X.g.cat.rename_categories([f"0{code}" for code in range(6)]))
    model, save = saved_models()[flags]
    save(model.fit(coded, y), flags.split()[0])
    coded.to_csv("data.csv", index=False)
    found = run(f"data.csv --model {flags} --features g --json").statistics.aled.item()
    assert found == pytest.approx(
        alekit.Explainer(model, coded).effects("g").statistics().aled.item(), rel=1e-4
    )


def test_an_additive_model_has_no_pairs_to_report(run, tmp_path):
    assert run("data.csv --target y --fit linear --out r.html --out fx.alekit").code == 0
    assert "None of them interacts" in (tmp_path / "r.html").read_text("utf-8")
    assert not alekit.load("fx-pairs.alekit").table().ale.any()


def test_p_values_with_clusters_and_counts_are_the_librarys(run):
    data = X.drop(columns="g").assign(y=y, site=X.index % 25, n=1 + X.index % 3)
    data.to_csv("sites.csv", index=False)
    model = lightgbm.LGBMRegressor(verbose=-1).fit(data[["a", "k", "flag"]], y).booster_
    model.save_model("model.txt")
    found = run(
        "sites.csv --model model.txt --target y --cluster site --counts n --p-values --json"
    )
    explainer = alekit.Explainer(model, data, "y", cluster="site", counts="n")
    expected = explainer.effects(p_values=True).statistics()
    assert found.statistics.aled_p.tolist() == pytest.approx(expected.aled_p.tolist(), rel=1e-4)


def test_contrasts_subgroups_and_comparisons(run, tmp_path):
    X.assign(y=y > 1).to_csv("classes.csv", index=False)
    base = "classes.csv --target y --ratios"
    assert run(f"{base} --fit linear --out linear.alekit").code == 0
    flags = "--at a=0,1 --reference g=q --subgroups a --compare linear.alekit --label a=Dose"
    done = run(f"{base} {flags} --observed --out all.html --out all.png --tables out --pairs none")
    assert done.code == 0, done.err
    assert "Odds ratio of y = True" in done.out
    contrasts = pd.read_csv(tmp_path / "out" / "contrasts.csv").set_index("term")
    assert (contrasts.estimate["a"] > 1, {*contrasts["from"]["g"]}) == (True, {"q"})
    assert len(pd.read_csv(tmp_path / "out" / "differences.csv")) > 25
    assert "Dose" in (tmp_path / "all.html").read_text("utf-8")


def test_an_early_stopped_xgboost_keeps_its_categories(run):
    data = X.assign(g=pd.Categorical.from_codes(X.g.cat.codes % 3, ["low", "mid", "high"]))
    outcome = y + 3 * data.g.cat.codes
    model = xgboost.XGBRegressor(enable_categorical=True, early_stopping_rounds=2)
    model.fit(data[:99], outcome[:99], eval_set=[(data[99:], outcome[99:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model.save_model("m.json")
    data.assign(y=outcome).to_csv("data.csv", index=False)
    expected = alekit.Explainer(model, data, outcome.rename("y")).effects(p_values=True)
    found = run("data.csv --model m.json --target y --p-values --json --out fx.alekit")
    assert_frame_equal(found.statistics, expected.statistics(), atol=1e-5)
    assert_frame_equal(alekit.load("fx.alekit").table(), expected.table(), atol=1e-5)


@pytest.mark.parametrize("fit", ["linear", "boosting"])
def test_each_level_is_its_own_or_in_one_that_is_named(run, fit):
    real_table("gapminder", "gapminder")[["country", "year", "lifeExp"]].to_csv("data.csv")
    assert run(f"data.csv --target lifeExp --fit {fit} --out fx.alekit").code == 0
    values = alekit.load("fx.alekit")["country"].values
    assert len(values) == 142 and len(np.unique(values.round(6))) > (141 if fit == "linear" else 20)
    pd.DataFrame({"g": np.arange(900) % 300, "y": np.arange(900) / 7}).to_csv("data.csv")
    done = run(f"data.csv --target y --categorical g --fit {fit} --out fx.alekit")
    assert "51 rarest levels of 'g'" in done.err
    assert "(other)" in alekit.load("fx.alekit")["g"].grid[0]


def test_cross_validation_pools_its_predictions(run):
    real_table("datasets", "mtcars").to_csv("data.csv")
    score = json.loads(run("data.csv --target mpg --fit linear --json").out)["score"]
    assert score["r2"] == pytest.approx(0.46, abs=0.01)


def test_a_few_whole_numbers_as_the_target_need_a_task(run):
    X.assign(y=X.index % 4).to_csv("data.csv", index=False)
    done = run("data.csv --target y --json")
    assert (done.code, "--task regression or" in done.err) == (2, True)
    assert len(run("data.csv --target y --task regression --json").statistics) == 4


@pytest.mark.parametrize("fit", ["forest", "boosting", "linear"])
def test_exposure_gives_rates(run, fit):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"old": np.arange(4_000) % 2})
    data["years"] = rng.uniform(1, 3, 4_000) * (1 + 2 * data.old)
    data.assign(n=rng.poisson(data.years * (1 + data.old))).to_csv("data.csv", index=False)
    done = run(f"data.csv --target n --exposure years --fit {fit} --ratios --bootstrap 3 --json")
    assert json.loads(done.out)["contrasts"][0]["estimate"] == pytest.approx(2, abs=0.1)


def test_an_offset_and_training_data_are_the_librarys(run):
    data = X[["a", "k"]].assign(y=y, shift=X.flag / 2)
    data[:100].to_csv("train.csv", index=False)
    data[100:].to_csv("test.csv", index=False)
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1)
    joblib.dump(model.fit(data[["a", "k"]][:100], y[:100], init_score=data["shift"][:100]), "m.pkl")
    flags = "--target y --train train.csv --bootstrap 5 --json"
    found = run(f"test.csv --model m.pkl --allow-pickle --offset shift {flags}")
    explainer = alekit.Explainer(model, data[100:], "y", offset="shift", train=(data[:100], "y"))
    assert_frame_equal(found.statistics, explainer.effects(bootstrap=5).statistics())
    fitted = json.loads(run(f"test.csv --fit linear {flags}").out)
    assert (fitted["n_rows"], fitted["score"]["kind"]) == (50, "Held-out score")


def test_only_a_users_mistake_exits_with_2(run, monkeypatch):
    skops.io.dump(Ridge().fit(X[["a"]], y), "m.skops")
    X.assign(a=X.a.mask(X.index == 7)).to_csv("gaps.csv", index=False)
    done = run("gaps.csv --model m.skops --json")
    assert (done.code, "refuses the data" in done.err) == (2, True)
    monkeypatch.setattr("alekit._assembly._ROWS_SCORED", "a slip")
    done = run("data.csv --target y --fit linear --json")
    assert (done.code, "To report it" in done.err) == (1, True)


def awkward_models():
    encoder = make_column_transformer((OneHotEncoder(), ["g", "one"]), remainder="passthrough")
    quiet = {"verbose": 0, "allow_writing_files": False}
    return {
        "wrapped": CalibratedClassifierCV(make_pipeline(encoder, LogisticRegression()), cv=2),
        "histogram": HistGradientBoostingClassifier(max_iter=5),
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=5, verbose=-1),
        "catboost": catboost.CatBoostClassifier(9, cat_features=["g", "one", "flag"], **quiet),
    }


@pytest.mark.parametrize("name", awkward_models())
def test_codes_flags_and_constants_reach_a_saved_model_as_it_knows_them(run, name):
    levels = ["01", "02", "3", "4", "5", "6" if name == "catboost" else " 6"]
    data = X.assign(g=X.g.cat.rename_categories(levels), one=pd.Categorical(["07"] * len(X)))
    labels = pd.Series(np.where(y + 2 * X.flag > 2, "01", "02"), name="y")
    joblib.dump(model := awkward_models()[name].fit(data, labels), "m.pkl")
    data.assign(y=labels).to_csv("data.csv", index=False)
    found = run("data.csv --model m.pkl --allow-pickle --target y --json").statistics
    expected = alekit.Explainer(model, data, labels).effects().statistics()
    assert found.aled.tolist() == pytest.approx(expected.aled.tolist())


def test_held_out_and_training_files_are_read_alike(run):
    data = X.assign(y=y, g=np.where(X.index < 100, np.resize(["1", "2a"], 150), "1"))
    data[:100].to_csv("train.csv", index=False)
    data[100:].to_csv("test.csv", index=False)
    line = "test.csv --train train.csv --target y --fit linear --json"
    assert len(run(line).statistics) == 4
    data[100:].assign(g="other").to_csv("test.csv", index=False)
    assert "--train lacks 'other'" in run(line).err


def test_small_weights_leave_a_large_forest_its_rows(run, monkeypatch):
    monkeypatch.setattr("alekit._cli.fitting._ROWS_PER_TREE", 100)
    X.assign(y=y, w=1 / len(X)).to_csv("data.csv", index=False)
    assert json.loads(run("data.csv --target y --weights w --json").out)["score"]["r2"] > 0.3


def test_groups_by_a_column_that_a_saved_model_does_not_use(run):
    skops.io.dump(Ridge().fit(X[["a", "k"]], y), "m.skops")
    assert {*run("data.csv --model m.skops --by g --json").statistics.group} == {*X.g}
