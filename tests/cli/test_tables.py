import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdro_pyomo.cli import formats
from kdro_pyomo.cli.tables import read_table
from kdro_pyomo.errors import DataError, SizeLimitError

KNOWN = {"demand": "demand", "feed[1,a]": "feed[1,A]"}.get
CLEAN = pd.DataFrame({"demand": [1200.5, 987.0], "feed[1,A]": [-0.25, 3.0]})


@pytest.fixture
def read(tmp_path):
    def read(content, name="history.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, KNOWN, **options)

    return read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path / "history.xlsx")
    return path / "history.xlsx"


@pytest.mark.parametrize(
    "text",
    [
        'demand,"feed[1,A]"\n1200.5,-0.25\n987,3\n',
        "demand,feed[1,A]\n1200.5,-0.25\n987,3",
        "# demand,feed[1,A]\n1.2005e+03,-2.5e-01\n9.87E2,+3.\n",
        "\ufeff DEMAND ; Feed[1, 'A']\r\n1200,5;-0,25\r\n987;3\r\n",
        "demand;feed[1,A]\r1.200,50;−0,25\r987,00;3\r",
        "demand\tfeed[1,A]\n1\u202f200,5\t-,25\n987\t3\n",
        "demand|feed[1,A]\n1'200.5|-.25\n987|3\n",
        'demand, "feed[1,A]"\n"1,200.50", -0.25\n987 , 3\n',
        "sep=;\nDemand\nPlant 3, 2024;\n\ndemand;feed[1,A]\n;\n1200,5;-0,25\n\n \n987;3\n;\n",
        "demand,feed[1,A]\n1200.5,-0.25,\n987,3,\n",
        "demand,feed[1,A],,\n1200.5,-0.25,,\n987,3,,\n",
    ],
)
def test_text_as_people_save_it(read, text):
    table = read(text)
    pd.testing.assert_frame_equal(table.frame, CLEAN)
    assert table.ignored == []


def test_other_columns_are_listed(read):
    table = read(',Date,demand,note\n0,01.02.2024,5,"two\nlines"\n1,02.02.2024,6\n')
    assert table.frame["demand"].tolist() == [5, 6]
    assert table.ignored == ["column 1", "Date", "note"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("demand\n1,5\n2\n", [1.5, 2]),
        ("demand\n1.234\n95.100\n", [1.234, 95.1]),
        ("day,demand\n1,1.234\n2,987\n", [1.234, 987]),
        ("day;demand\n1;1,234\n2;95,100\n", [1.234, 95.1]),
        ("feed[1,A];demand\n0,5;1.234\n1;987\n", [1234, 987]),
        ('feed[1,A],demand\n0.5,"1,234"\n1,"12,34,567"\n', [1234, 1234567]),
    ],
)
def test_the_decimal_mark_is_inferred(read, text, expected):
    assert read(text).frame["demand"].tolist() == expected


@pytest.mark.parametrize(
    "text", ["day;demand\n1;1.234\n", 'day,demand\n1,"1,234"\n', "demand\n1.234\n987\n"]
)
def test_an_ambiguous_mark_must_be_stated(read, text):
    with pytest.raises(DataError, match=r"row 2, column 'demand' .* thousands separator"):
        read(text)
    assert {read(text, decimal=mark).frame["demand"][0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\nday,demand\n1,5\n\n2,\n", "row 6, column 'demand' is empty"),
        ("day,demand\n1,5\n2\n", "row 3, column 'demand' is empty"),
        ('demand\n5\n""\n', "row 3, column 'demand' is empty"),
        ('note,demand\n"a\nb",5\nc,n/a\n', "row 4, column 'demand' holds 'n/a'"),
        ("demand\n5%\n", "holds '5%'"),
        ("demand\n1e999\n", "not a finite number"),
        ("demand\n1 2\n", "holds '1 2'"),
        ("demand\n01.02.2024\n", "holds '01.02.2024'"),
        ("demand\n1.5\n2,5\n", "mixes decimal marks: '1.5' in row 2 and '2,5' in row 3"),
        ("day,demand\n1,2,5\n", "row 2 has 3 cells"),
        ("demand,note\n1,\n2,5,\n", "row 3 has 3 cells"),
        ('demand,note\n1,"open\n2,b\n', "row 2 cannot be split"),
        ("day,demand\n1,5\n2,6\n3,6\n4,7\n,24\n", "the last row is the sum"),
        ("day,demand\n1,5\n2,6\nTotal,11\n", "row 4 is labelled 'Total'"),
        ("demand\n1\n\ndemand\n2\n", "row 4, column 'demand' holds 'demand'"),
        ("demand,Demand\n1,2\n", "both refer to demand"),
        ("day;sales\n1;2\n", "no header names .*'day', 'sales'"),
        ("demand\n", "no samples"),
        ("", "no table"),
        ("demand,Gebühr\n1,2\n".encode("cp1252"), 'not UTF-8 text; save it as "CSV UTF-8"'),
        ("demand\n1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_text_names_the_cause(read, content, message):
    with pytest.raises(DataError, match=rf"history\.csv: .*{message}"):
        read(content)


@given(
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    style=st.sampled_from([",.", ";,", ";.", "\t,"]),
)
def test_floats_come_back_exactly(tmp_path_factory, values, style):
    path = tmp_path_factory.mktemp("tables") / "history.txt"
    frame = pd.DataFrame({"demand": values, "feed[1,A]": 0.5})
    frame.to_csv(path, sep=style[0], decimal=style[1])
    pd.testing.assert_frame_equal(read_table(path, KNOWN).frame, frame, check_exact=True)


def test_workbook_with_a_title_dates_and_numbers_as_text(tmp_path):
    day = datetime.date(2024, 1, 1)
    rows = [["History"], [], ["Day", " Demand", "feed[1,A]"], [day, 1200.5, "-0,25"], []]
    path = workbook(tmp_path, notes=[["demand"], ["in tonnes"]], data=[*rows, [day, "987", 3]])
    table = read_table(path, KNOWN)
    pd.testing.assert_frame_equal(table.frame, CLEAN)
    assert table.ignored == ["Day"]
    for cell, message in [(None, "is empty"), (day, "holds '2024-01-01")]:
        with pytest.raises(DataError, match=f"row 6, column 'Demand' {message}"):
            read_table(workbook(tmp_path, data=[*rows, [day, cell, 3]]), KNOWN)


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = workbook(tmp_path, north=[["demand"], [1]], south=[["demand"], [2]])
    with pytest.raises(DataError, match="'north', 'south'"):
        read_table(path, KNOWN)
    with pytest.raises(DataError, match="no sheet 'east'"):
        read_table(path, KNOWN, sheet="east")
    assert read_table(path, KNOWN, sheet="south").frame["demand"].tolist() == [2]


def test_parquet(tmp_path):
    path = tmp_path / "history.parquet"
    dated = CLEAN.set_index(pd.date_range("2024-01-01", periods=2, name="day"))
    dated.assign(demand=[decimal.Decimal("1200.5"), decimal.Decimal(987)]).to_parquet(path)
    table = read_table(path, KNOWN)
    pd.testing.assert_frame_equal(table.frame, CLEAN)
    assert table.ignored == ["day"]
    for cells, message in [([1, np.nan], "row 2.* is empty"), (dated.index, "row 1.* holds")]:
        dated.assign(demand=cells).to_parquet(path)
        with pytest.raises(DataError, match=message):
            read_table(path, KNOWN)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.xls"])
def test_a_file_of_another_format_is_refused(read, name):
    with pytest.raises(DataError, match="save"):
        read("demand\n1\n", name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv cannot be read"):
        read_table(tmp_path / "absent.csv", KNOWN)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS"])
def test_size_limits(read, monkeypatch, limit):
    monkeypatch.setattr(formats, limit, 3)
    with pytest.raises(SizeLimitError, match="the limit is 3"):
        read("demand\n1\n2\n3\n4\n")
