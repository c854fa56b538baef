"""A file as users save it reads as the clean one does, or a message names cause and flag."""

import datetime as dt
import gzip
import re
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from alekit._reading.data_file import DataFile
from alekit._reading.flags import Flags

CLEAN = pd.DataFrame(
    {
        "Größe": np.arange(30) / 4 - 1,
        "price": np.arange(30) * 170 + 5,
        "kind": ["Très bon", "fair", "it's ok"] * 10,
        "day": pd.date_range("2024-01-05", periods=30, freq="3D").astype("datetime64[us]"),
    }
)
TEXT = CLEAN.to_csv(index=False)
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **flags):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        data = DataFile(path, Flags(**flags))
        return data.read(data.names)

    return read


def prices(template, text=TEXT, separator=","):
    return re.sub(
        f"{separator}(\\d+){separator}(?=\\D)",
        lambda m: f"{separator}{template(int(m[1]))}{separator}",
        text,
    )


SAME = {
    "clean": TEXT,
    "semicolons and decimal commas": EUROPEAN,
    "thousands points": prices(lambda n: f"{n:,}".replace(",", "."), EUROPEAN, ";"),
    "thousands commas and currency": prices(lambda n: f'"${n:,}"'),
    "tabs": CLEAN.to_csv(index=False, sep="\t", date_format="%m/%d/%Y"),
    "named months": CLEAN.to_csv(index=False, date_format="%d %b %Y"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "Windows-1252": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": TEXT.encode("utf-16"),
    "title": "Sales, by day\n\nExported;today\n" + TEXT,
    "Excel's separator line": "sep=;\n" + EUROPEAN,
    "empty rows": TEXT.replace("\n0", "\n\n,,,\n  \n0") + ",,,\n",
    "a rule below the header": TEXT.replace("day\n", "day\n-,-,-,-\n"),
    "NUL padding": TEXT.replace("fair", "fair\0"),
    "an unlabelled sum": TEXT + f"{CLEAN['Größe'].sum()},{CLEAN.price.sum()},,\n",
    "R's row labels": CLEAN.to_csv(index_label=False),
    "spaces": TEXT.replace(",", " , "),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "row labels": CLEAN.to_csv(),
    "total and source": TEXT + f"9,{CLEAN.price.sum()},Total,\nSource: ourselves\n",
    "letter case": TEXT.replace("fair", "FAIR", 1),
    "two columns of row labels": CLEAN.set_index([CLEAN.index, CLEAN.index % 2]).to_csv(),
    "a code fence": f"```csv\n{TEXT}```\n",
    "a padded remark": TEXT + "Source: ourselves,,,\n",
    "single spaces": CLEAN.to_csv(index=False, sep=" "),
    "aligned by spaces": CLEAN.to_string(index=False),
    "aligned, with row labels": CLEAN.to_string(),
    "accountants' minus": re.sub(r"\n-([\d.]+)", r"\n(\1)", TEXT),
    "typeset minus": TEXT.replace("\n-", "\n\u2212"),
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_clean(read, name):
    assert_frame_equal(read(SAME[name]), CLEAN, check_dtype=False)


def test_compressed_parquet_and_workbook(read, tmp_path):
    assert_frame_equal(
        read(gzip.compress(EUROPEAN.encode()), "DATA.CSV.GZ"), CLEAN, check_dtype=False
    )
    assert_frame_equal(read(CLEAN.to_parquet(), "data.parquet"), CLEAN)
    book = openpyxl.Workbook()
    for row in [["A title"], [], list(CLEAN), *CLEAN.itertuples(index=False)]:
        book.active.append(row)
    book.save(tmp_path / "data.xlsx")
    assert_frame_equal(read(None, "data.xlsx"), CLEAN, check_dtype=False)
    book.copy_worksheet(book.active)
    book.save(tmp_path / "data.xlsx")
    with pytest.raises(ValueError, match=r"several sheets.*--sheet"):
        read(None, "data.xlsx")
    assert len(read(None, "data.xlsx", sheet="Sheet Copy")) == 30


@pytest.mark.parametrize("marker", ["n/a", "?", "NA", "-", "#DIV/0!", ""])
def test_missing_markers_leave_numbers_as_numbers(read, marker):
    assert read(TEXT.replace(",175,", f",{marker},")).price.equals(
        CLEAN.price.mask(CLEAN.price == 175)
    )


@pytest.mark.parametrize(
    ("text", "message", "flags", "value"),
    [
        ("a;b\n1.234;1\n2.500;2\n", "'1.234' on line 2.*--decimal", {"decimal": ","}, 1234),
        ('a,b\n"1,234",1\n"2,500",2\n', "'1,234' on line 2.*--decimal", {"decimal": ","}, 1.234),
        (
            "a,b\n01/02/2024,1\n03/04/2024,2\n",
            "--date-order",
            {"date_order": "dmy"},
            pd.Timestamp("2024-02-01"),
        ),
        (
            TEXT.replace(",175,", ",oops,"),
            "'price' has 'oops' on line 3.*--na",
            {"missing": ("oops",)},
            -1,
        ),
    ],
)
def test_ambiguity_names_the_flag_that_settles_it(read, text, message, flags, value):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert read(text, **flags).iloc[0, 0] == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a\tb\n750\t1\n1.250\t2\n", "--decimal"),
        ("a,b\n25/01/68,1\n25/01/99,2\n", "century"),
        ("1,2\n3,4\n5,6\n", "--no-header"),
        (TEXT.replace("fair", '"fair', 2), "quotation mark on line 3"),
        (TEXT.replace("day\n", "day\n9,9,Total,\n"), "Line 2 looks like a total"),
        ("a,b,a\n1,2,3\n", "'a' twice"),
        (TEXT.replace(",175,", ",17,5,"), "Line 3 has 5 fields"),
        (TEXT[:-15], "Line 31 has 3 fields"),
        (TEXT.replace("2024-01-08", "2024-02-31"), "not a real date"),
        ("a;b\n1,5;1\n2.5;2\n", "decimal mark"),
    ],
)
def test_broken_files(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["x.xlsx", "x.parquet", "x.csv.gz", "x.zip"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(ValueError, match="Cannot read"):
        read(TEXT, name)


def test_codes_keep_their_meaning(read):
    frame = read("region,genotype,grade\nNA,AaBb,None\nEU,AABB,low\nAS,aabb,n/a\n")
    assert frame.region.tolist() == ["NA", "EU", "AS"]
    assert frame.genotype.nunique() == 3
    assert frame.grade.isna().tolist() == [False, False, True]
    assert read("имя,b\nлюди,1\n".encode("cp1251"), encoding="cp1251").iloc[0]["имя"] == "люди"


def test_parquets_own_types_become_plain_ones(read):
    typed = pd.DataFrame(
        {
            "amount": [Decimal("1.5"), Decimal("2.25")],
            "count": pd.array([1, None], "Int64"),
            "kind": pd.array(["a", None], "string"),
        },
        index=pd.Index([dt.date(2024, 1, 1), dt.date(2024, 1, 2)], name="day"),
    )
    frame = read(typed.to_parquet(), "data.parquet")
    assert [dtype.kind for dtype in frame.dtypes] == ["M", "f", "f", "O"]
    assert frame.amount.tolist() == [1.5, 2.25]
    assert frame.iloc[1, 2:].isna().all()


def test_short_utf_8_is_not_taken_for_a_code_page(read):
    assert list(read("aSão,b\n1,2\n1,2\n1,2\n")) == ["aSão", "b"]


@pytest.mark.parametrize("last", ["Average,3,4", "x,,", "y,36,36"])
def test_a_last_row_that_is_not_shown_to_be_a_total_is_kept(read, last):
    rows = "".join(f"r{n},{n},{n}\n" for n in range(9))
    assert len(read(f"name,a,b\n{rows}{last}\n")) == 10


SUMMED = TEXT + f"5,{CLEAN.price.sum()},fair,2024-01-01\n"
TWO = TEXT + "\nSecond table\nb,c\n1,2\n3,4\n5,6\n"
SPELT = "gene,n\n" + "APC,1\nApc,2\nTP53,3\n" * 5
CODED = "a;b\n" + "".join(f"{n / 10 + 0.3:.1f};1\n-200,0;2\n".replace(".", ",") for n in range(78))


@pytest.mark.parametrize(
    ("text", "message", "flags", "holds"),
    [
        (SUMMED, "one, give --last-row 31", {"last_row": 31}, lambda d: len(d) == 30),
        (SUMMED, "else give --last-row 32", {"last_row": 32}, lambda d: len(d) == 31),
        (
            TWO,
            "second table starts on line 33.*--last-row 32",
            {"last_row": 32},
            lambda d: len(d) == 30,
        ),
        (
            TEXT + "1,2,Total,\n1,2,Mean,\n",
            "Line 32 looks",
            {"last_row": 31},
            lambda d: len(d) == 30,
        ),
        (TWO, "--header-row", {"header_row": 34}, lambda d: d.c.sum() == 12),
        (TEXT + TEXT, "second table starts on line 32", {"last_row": 31}, lambda d: len(d) == 30),
        (
            "b,c\n1,2\n3,4\n5,6\n\n" + TEXT,
            "second table",
            {"header_row": 6},
            lambda d: len(d) == 30,
        ),
        (
            SPELT,
            "'Apc'.*'APC'.*--spellings",
            {"spellings": "keep"},
            lambda d: d.gene.nunique() == 3,
        ),
        (SPELT, "--spellings merge", {"spellings": "merge"}, lambda d: d.gene.nunique() == 2),
        (CODED, "0.3 to 8.*--na -200", {"missing": ("-200",)}, lambda d: d.a.count() == 78),
        (CODED, "--not-na -200", {"not_missing": ("-200",)}, lambda d: d.a.min() == -200),
        (
            "a,b\n" + "1,1\n5,2\n999,3\n" * 3,
            "--na 999",
            {"missing": ("999",)},
            lambda d: d.a.max() == 5,
        ),
        (
            TEXT.partition("\n")[2],
            "--no-header",
            {"header_row": 0},
            lambda d: d.V2.equals(CLEAN.price),
        ),
        ("x,a\ny,b\nx,b\ny,a\n", "--no-header", {"header_row": 0}, lambda d: len(d) == 4),
        (
            "id,1990\na,1\nb,2\n",
            "--header-row 1",
            {"header_row": 1},
            lambda d: d["1990"].sum() == 3,
        ),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_where_two_readings_are_plausible_the_advice_works(read, text, message, flags, holds):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert holds(read(text, **flags))


def test_times_of_day_and_the_last_bits_of_numbers(read):
    numbers = np.random.default_rng(0).normal(size=24)
    frame = read("at;x\n" + "".join(f"{h:02}.00.00;{x}\n" for h, x in enumerate(numbers.tolist())))
    assert frame["at"].tolist() == pd.to_timedelta(range(24), "h").tolist()
    assert frame.x.tolist() == numbers.tolist()


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels(read, tmp_path, kind):
    frame = pd.DataFrame({"arm": [2.0, 1, np.nan], "age": [30.0, 89, 41], "town": ["a", "", "b"]})
    labels = {"arm": {1: "placebo", 2: "drug"}, "age": {89: "89 or older"}}
    write = getattr(pyreadstat, f"write_{kind}")
    write(frame, str(tmp_path / f"d.{kind}"), variable_value_labels=labels)
    found = read(None, f"d.{kind}")
    assert found.arm.cat.categories.tolist() == ["placebo", "drug"]
    assert found.arm.cat.codes.tolist() == [1, 0, -1]
    assert (found.age.tolist(), found.town.count()) == ([30, 89, 41], 2)
    assert read(None, f"d.{kind}", value_labels=False).arm[0] == 2


def test_sas_transport_and_feather(read, tmp_path):
    plain = CLEAN[["price", "day"]]
    pyreadstat.write_xport(plain, str(tmp_path / "d.xpt"))
    plain.to_feather(tmp_path / "d.feather")
    for name in ("d.xpt", "d.feather"):
        assert_frame_equal(read(None, name), plain, check_dtype=False)


def test_notes_set_apart_and_a_unit_that_only_some_have(read):
    rows = "".join(f"r{n},{n + 1}k,{n:02}:30\n" for n in range(20))
    frame = read(f"name,size,at\n{rows}last,950,23:00\n,,\nSource: us,,\nAll in cm,,\n")
    assert (len(frame), frame["size"][0], frame["at"][1]) == (21, "1k", pd.Timedelta("90min"))


@pytest.mark.parametrize("encoding", ["cp932", "iso8859-5", "utf-16-le", "utf-8-sig", "koi8-r"])
def test_a_named_encoding(read, encoding):
    assert list(read("имя,b\nлюди,1\n".encode(encoding), encoding=encoding)) == ["имя", "b"]


def test_a_slipped_row_among_trailing_separators_and_a_row_of_gaps(read):
    with pytest.raises(ValueError, match="Line 3 has 6 fields"):
        read(TEXT.replace("\n", ",\n").replace(",175,", ",17,5,"))
    assert len(read(TEXT.replace("\n0.0,", "\n\nNA,NA,fair,NA\n0.0,"))) == 31
