"""A file as users save it reads as the clean one does, or a message names cause and flag."""

import datetime as dt
import gzip
import re
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from alekit._reading.data_file import DataFile, Layout
from alekit._reading.parsing import Spelling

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
    def read(content, name="data.csv", layout=None, **spelling):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        data = DataFile(path, layout or Layout(), Spelling(**spelling))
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
    "total and source": TEXT + "9,9,Total,\nSource: ourselves\n",
    "letter case": TEXT.replace("fair", "FAIR", 1),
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
    assert len(read(None, "data.xlsx", Layout(sheet="Sheet Copy"))) == 30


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
        ("1,2\n3,4\n5,6\n", "--header-row"),
        ("a,b,a\n1,2,3\n", "'a' twice"),
        (TEXT.replace(",175,", ",17,5,"), "line 3 has 5 fields"),
        (TEXT[:-15], "line 31 has 3 fields"),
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
    assert (
        read("имя,b\nлюди,1\n".encode("cp1251"), layout=Layout(encoding="cp1251")).iloc[0]["имя"]
        == "люди"
    )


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
