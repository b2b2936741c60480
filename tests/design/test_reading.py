import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from qreg_toolkit import InputError, QregWarning, read_table

CLEAN = pd.DataFrame(
    {
        "größe": [1420.15, np.nan, -12901.5, 0.25],
        "count": [3, 12, 2500, 7],
        "name": ["Müller", "Smith, J", "García", "Müller"],
        "day": pd.to_datetime(["2024-01-31", "2024-02-03", "2023-12-01", "2024-05-06"]),
    }
)
COMMAS = CLEAN.to_csv(index=False, lineterminator="\n")
GERMAN = """größe;count;name;day
1.420,15;3;Müller;31.01.2024
#DIV/0!;12;Smith, J;03.02.2024
-12.901,5;2.500;García;01.12.2023
0,25;7;Müller;06.05.2024
"""
AMERICAN = """größe,count,name,day
"$1,420.15",3,Müller,1/31/2024
n/a,12,"Smith, J",2/3/2024
"($12,901.50)","2,500",García,12/1/2023
$0.25,7, Mu\u0308ller ,5/6/24
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return write_and_read


def assert_clean(table):
    assert_frame_equal(table.astype({"day": CLEAN.day.dtype}), CLEAN)


@pytest.mark.parametrize(
    "content",
    [
        COMMAS,
        GERMAN,
        AMERICAN,
        GERMAN.replace("1.420", "1\u00a0420").replace("-12.901", "−12 901"),
        "sep=;\n" + GERMAN,
        COMMAS.encode("utf-8-sig"),
        CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
        COMMAS.encode("utf-16-le"),
        COMMAS.replace("\n", "\r\n"),
        COMMAS.replace("\n", "\r"),
        COMMAS.replace("\n", ",\n") + ",,,\n,,,\n",
        COMMAS.replace("\n", ",\n").replace("day,", "day"),
        COMMAS.replace("\n", "\n\n  \n"),
        COMMAS.replace("größe,count", " größe , count "),
        "Survey, final version\n\n" + COMMAS + "\nSource: our own\n",
        "Survey;;;\nExported by;Ana;;\n;;;\n" + GERMAN,
        CLEAN.to_csv(index=False, sep="|", na_rep="NA", date_format="%d %b %Y"),
        CLEAN.to_csv(index=False, quoting=1, na_rep=".", date_format="%Y/%m/%d"),
    ],
    ids=lambda content: "",
)
def test_files_as_people_save_them_give_the_clean_table(read, content):
    assert_clean(read(content))


def test_windows_code_pages(read):
    with pytest.warns(QregWarning, match="read as Western European"):
        assert_clean(read(GERMAN.encode("cp1252")))
    assert list(read("доход;x\n1;2\n".encode("cp1251"), encoding="cp1251")) == ["доход", "x"]


def test_spreadsheets_and_parquet(tmp_path):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    assert_clean(read_table(tmp_path / "t.parquet"))
    with pd.ExcelWriter(tmp_path / "t.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["See the next sheet"]}).to_excel(book, sheet_name="a", index=False)
        CLEAN.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1, na_rep="-")
        book.sheets["data"]["B1"] = "A title"
        pd.DataFrame({"x": [12.125, 1.375]}).to_excel(book, sheet_name="last", index=False)
    assert_clean(read_table(tmp_path / "t.XLSX"))
    assert read_table(tmp_path / "t.XLSX", sheet="last").x.tolist() == [12.125, 1.375]
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read_table(tmp_path / "t.XLSX", sheet="Data")


@pytest.mark.parametrize(
    ("content", "option", "readings"),
    [
        ("x;n\n12.500;1\n3.250;2\n", "decimal", {".": 12.5, ",": 12500}),
        ("x\tn\n12,500\t1\n7\t2\n", "decimal", {",": 12.5, ".": 12500}),
        ('x,n\n"12,500",1\n7,2\n', "decimal", {",": 12.5, ".": 12500}),
        (
            "x,n\n01/02/2024,1\n03/04/2024,2\n",
            "dayfirst",
            {True: pd.Timestamp(2024, 2, 1), False: pd.Timestamp(2024, 1, 2)},
        ),
    ],
)
def test_an_ambiguous_column_is_named_with_the_option_that_settles_it(
    read, content, option, readings
):
    with pytest.raises(InputError, match=f"Column 'x' is ambiguous.*{option}="):
        read(content)
    for setting, expected in readings.items():
        assert read(content, **{option: setting}).x[0] == expected


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("x\n12.5\n13.1\n", 12.5),
        ("x,n\n12.500,1\n3.250,2\n", 12.5),
        ("x;n\n12.500;0.5\n3.250;2\n", 12.5),
        ("x;n\n12.500;0,5\n3.250;2\n", 12500),
        ("x,n\n12.5%,1\n3%,2\n", 0.125),
        ("x,n\n2020_1,1\n2020_2,2\n", "2020_1"),
        ("x,n\n1.2.10,1\n1.3.11,2\n", "1.2.10"),
        ("x,n\nNone,1\nMild,2\n", "None"),
        ("x,n\n50-,1\n55-,2\n,3\n", "50-"),
        ("x,n\n50-,1\n55,2\n", -50),
        ("x,n\n50.25-,1\n55.00-,2\n", -50.25),
        ("x,n\nTRUE,1\nfalse,2\n", True),
        ("x,n\n9007199254740993,1\n2,2\n", 9007199254740993),
        ("x,n\n2024-01-01T12:00+02:00,1\n2024-06-01T12:00Z,2\n", pd.Timestamp("2024-01-01 10:00Z")),
        ("x,n\n1/31/2024 1:30 PM,1\n2/1/2024 9:00 AM,2\n", pd.Timestamp("2024-01-31 13:30")),
        (",x\n0,1.5\n1,2.5\n", 1.5),
        ("x,2019,2020\na,1,2\nb,3,4\n", "a"),
    ],
)
def test_cells_are_read_as_they_were_meant(read, content, first):
    assert read(content).x.tolist()[0] == first


@pytest.mark.parametrize("sep", ";\t|")
def test_commas_in_every_row_do_not_split_a_table_whose_header_has_none(read, sep):
    table = read(f"name{sep}home\n" + f"Doe, Jo{sep}Bath, Avon, UK\n" * 30)
    assert table.to_dict("list") == {"name": ["Doe, Jo"] * 30, "home": ["Bath, Avon, UK"] * 30}


def test_a_lone_column_is_not_split(read):
    assert read("income\n1\n2\n").to_dict("list") == {"income": [1, 2]}


def test_columns_of_digits_keep_every_digit_and_their_gaps(read):
    table = read("id,n,x\n123456789012345678,1,a\n007,,b\n", sep=",")
    assert table["id"].tolist() == [123456789012345678, 7]
    assert table["n"].isna().tolist() == [False, True]
    assert read("n,x\n1,a\n99,b\n", na_values=["99"])["n"].isna().tolist() == [False, True]


def test_a_late_odd_cell_is_not_lost(read):
    rows = "x;n\n" + "1.5;1\n" * 500
    assert read(rows + " NA ;2\n").x.isna().sum() == 1
    assert read(rows + "about 3;2\n").x.iloc[-1] == "about 3"
    assert read(rows + "-999;2\n", na_values=["-999"]).x.isna().sum() == 1


def test_late_cells_follow_the_decimal_comma_of_the_early_ones(read):
    rows = "x;n\n" + "1,5;1\n" * 500
    assert read(rows + "1.234;2.500\n").iloc[-1].tolist() == [1234, 2500]
    assert read(rows + "1,234;2,500\n").iloc[-1].tolist() == [1.234, 2.5]
    assert read(rows + "1.5;2\n").x.iloc[-1] == "1.5"


def test_na_among_labels_is_explained(read):
    with pytest.warns(QregWarning, match="NA is kept as a label"):
        assert read("region,n\nNA,1\nEU,2\n").region[0] == "NA"
    with pytest.warns(QregWarning, match="NA is read as missing"):
        assert read("sex,n\nNA,1\nmale,2\n").sex.isna()[0]
    assert read("sex,n\nNA,1\nmale,2\n", na_values=[]).sex[0] == "NA"
    with pytest.warns(QregWarning, match="both 'EU' and 'eu'"):
        read("region,n\neu,1\nEU,2\n")


def test_totals_and_units_are_not_data(read):
    with pytest.warns(QregWarning, match="Row 6 .* totals"):
        assert_clean(read(COMMAS + "-11481.1,2522,Total,\n"))
    with_units = COMMAS.replace("day\n", "day\ncm,pieces,,\n")
    with pytest.raises(InputError, match=r"Row 2 has words, such as 'cm'.*skip=\[2\]"):
        read(with_units)
    assert_clean(read(with_units, skip=[2]))
    assert list(read("0.1,0.5\n1,2\n", header=1)) == ["0.1", "0.5"]


@pytest.mark.parametrize(
    ("title", "table"),
    [
        ("Survey\n\n", "name\nAnn\nBo\nCy\n"),
        ("Survey\n", "flag\nTRUE\nFALSE\nTRUE\n"),
        ("Survey, final\n", "name,town\nAnn,Bath\nBo,York\n"),
        ("Survey,final\n\n", "name,2020\nAnn,1\nBo,2\n"),
        ("Survey,final\n", ",y\n0,1.5\n1,2.5\n2,3.5\n"),
    ],
)
def test_a_title_as_wide_as_its_table_is_pointed_out(read, title, table):
    row = title.count("\n") + 1
    with pytest.warns(QregWarning, match=f"may be a title. If row {row} .* pass header={row}"):
        read(title + table)
    assert_frame_equal(read(title + table, header=row), read(table))
    assert read(title + table, header=1).columns[0] == "Survey"


def test_words_among_numbers_can_be_data(read):
    cards = [*"23456789", "10", *"JQKA"] * 2
    assert (
        read("value,suit\n" + "".join(f"{card},club\n" for card in cards)).value.tolist() == cards
    )
    trace = "site,lead\na,1.5\nb,trace\nc,2.5\nd,3.5\n"
    with pytest.raises(InputError, match=r"Row 3 has words.* header=1 to keep it"):
        read(trace)
    assert read(trace, header=1).lead[1] == "trace"
    with pytest.raises(InputError, match=r"Row 2 has words.* skip=\[2\] to leave it out.$"):
        read("site,lead\n,ppm\na,1.5\nc,2.5\n", header=1)


def test_a_title_above_the_name_of_numbers_is_refused(read):
    with pytest.raises(InputError, match="header=2 if it names the columns below a title"):
        read("Survey\nincome\n1.5\n2.5\n3.5\n")


@pytest.mark.parametrize(
    "content",
    [
        "name, town\nAnn, Bath\nBo, York\n",
        "name, year\nAnn,2020\nBo,2021\n",
        "name,town\n\nAnn,Bath\n\nBo,York\n",
        "name,y\n\nAnn,1\nBo,2\n",
        "name,y\nAnn,NA\nBo,2\n",
        'name,"town, county"\nAnn,Bath\nBo,York\n',
        "name, smokes\nAnn,no\nBo,no\n",
    ],
)
def test_a_header_is_not_doubted_for_its_spacing(read, content):
    assert read(content)["name"].tolist() == ["Ann", "Bo"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("1.5,2\n3,4\n", {}, "should name the columns"),
        ("x\n12,5\n13,1\n", {}, "sep="),
        ("x,y\na,b\nc,d\ne,f\ng,h,i\nj,k\n", {}, "Row 5 has more fields"),
        ("x,y\n1,2\n3,4,5\n6,7\n8,9\n", {}, "Row 3 has more fields"),
        ("x,y\n" + "1,2\n" * 300 + "1,2,3,4\n", {}, "stray separator"),
        ("x,y\n" + "1,2\n" * 300 + '1,"2\n', {}, "stray separator or quote"),
        (b"\x81\x8d\xff" * 99, {}, "encoding="),
        ("x\n1\n", {"encoding": "nonsense"}, "nonsense"),
        ("x\n1\n", {"sep": ";;"}, "one ASCII character"),
        ("x§y\n1§2\n", {"sep": "§"}, "one ASCII character"),
        ("[" + '{"a": 1.5},' * 17_000 + "]", {"sep": ","}, "limit is 16,384 columns"),
        ("x\n1\n", {"header": 0}, "at least 1"),
        ("x\n1\n", {"name": "t.xlsx"}, "not a spreadsheet"),
        ("x\n1\n", {"name": "t.csv.gz"}, "not a gzip file"),
        (gzip.compress(b"x\n1\n")[:-9], {"name": "t.csv.gz"}, "damaged"),
        ("x\n1\n", {"name": "t.parquet"}, "not a Parquet file"),
    ],
    ids=lambda value: "",
)
def test_unreadable_files_are_refused_with_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


@pytest.mark.parametrize(("stem", "gap"), [("1234567890123456789", "7"), ("900719925474099", "")])
def test_long_identifiers_stay_distinct(tmp_path, stem, gap):
    (tmp_path / "t.csv").write_text(f"id,y\n{stem}2,1\n{stem}3,2\n{gap},3\n")
    assert read_table(tmp_path / "t.csv")["id"].tolist()[:2] == [f"{stem}2", f"{stem}3"]


@pytest.mark.parametrize("born", ["1/31/67", "31-Jan-67"])
def test_a_short_year_in_the_future_is_pointed_out(tmp_path, born):
    (tmp_path / "t.csv").write_text(f"born,y\n{born},1\n{born.replace('67', '99')},2\n")
    with pytest.warns(QregWarning, match="is read as in 2067"):
        read_table(tmp_path / "t.csv")


def test_a_cell_merged_down_belongs_to_each_of_its_rows(tmp_path):
    table = pd.DataFrame({"site": list("aaabb"), "plot": [1, 2, 3, 1, 2], "y": [5, 6, 7, 8, 9]})
    table.set_index(["site", "plot"]).to_excel(tmp_path / "t.xlsx", merge_cells=True)
    assert_frame_equal(read_table(tmp_path / "t.xlsx"), table)


def test_the_named_index_of_a_parquet_file_is_a_column(tmp_path):
    CLEAN.set_index("day").to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet")["day"].tolist() == CLEAN["day"].tolist()


def test_a_gap_in_a_lone_column_is_a_missing_value(tmp_path):
    (tmp_path / "t.csv").write_text("x\n1.5\n\n2.5\n\n")
    assert_frame_equal(read_table(tmp_path / "t.csv"), pd.DataFrame({"x": [1.5, np.nan, 2.5]}))


@pytest.mark.parametrize(
    "rows", ['1,"tall,5\n2,short,6\n3,12",7\n', '1,"tall,5\n2,"short",6\n', '1,a,"5\n2,b,6"\n']
)
def test_rows_between_stray_quotes_are_not_swallowed(rows, tmp_path):
    (path := tmp_path / "stray.csv").write_text(f"x,kind,y\n0,wide,4\n{rows}4,thin,8\n")
    with pytest.raises(InputError, match="Row 3 opens a quote"):
        read_table(path)


def test_a_cell_may_have_several_lines(tmp_path):
    table = pd.DataFrame({"x": [1, 2, 3], "note": ["a", "late,\ncold, 5", "b"], "y": [4, 5, 6]})
    table.to_csv(path := tmp_path / "notes.csv", index=False)
    assert read_table(path).to_dict("list") == table.to_dict("list")


def test_a_cell_whose_lines_look_like_rows_is_read_on_request(read):
    table = pd.DataFrame({"x": [0, 1, 4], "kind": ["a", "b,5\n2,c,6\n3,d", "e"], "y": [4, 7, 8]})
    with pytest.raises(InputError, match="multiline=True"):
        read(table.to_csv(index=False))
    assert_frame_equal(read(table.to_csv(index=False), multiline=True), table)


def test_a_gzip_file_is_read_as_the_file_inside(read):
    assert_clean(read(gzip.compress(GERMAN.encode()), name="t.csv.GZ"))
    assert_clean(read(gzip.compress(CLEAN.to_parquet()), name="t.parquet.gz"))


def test_a_row_of_missing_values_is_kept_and_an_empty_row_is_not(read):
    table = read("x,y\n1.5,2.5\nNA,NA\n\n,\n3.5,NA\n")
    assert_frame_equal(table, pd.DataFrame({"x": [1.5, np.nan, 3.5], "y": [2.5, np.nan, np.nan]}))


@pytest.mark.parametrize(("late", "ends"), [("7", [1.5, 7]), ("True", ["1.50", "True"])])
def test_a_column_has_one_type_in_every_chunk(read, monkeypatch, late, ends):
    monkeypatch.setattr("qreg_toolkit.design.delimited._CHUNK_CELLS", 1)
    table = read("x,n\n" + "1.50,1\n" * 2000 + f"{late},2\n")
    assert table.x.iloc[[0, -1]].tolist() == ends


def test_codes_keep_their_leading_zeros(tmp_path):
    (path := tmp_path / "codes.csv").write_text("zip,month,n\n02134,01,1\n90210,12,2\n")
    found = read_table(path, codes=["zip", "n"]).to_dict("list")
    assert found == {"zip": ["02134", "90210"], "month": [1, 12], "n": [1, 2]}


@pytest.mark.parametrize("columns", [["id", "note"], ["note", "y"], ["id", "y", "note"]])
@pytest.mark.parametrize("note", ["PO Box 4\n90210", "Acme\n12, High St", "Flat 2, 14\nHigh St"])
def test_addresses_are_not_taken_for_rows(columns, note, tmp_path):
    table = pd.DataFrame({"id": [1, 2, 3], "y": [4, 5, 6], "note": ["a", note, "b"]})[columns]
    table.to_csv(path := tmp_path / "notes.csv", index=False)
    assert read_table(path).to_dict("list") == table.to_dict("list")


def test_stray_quotes_are_found_where_spaces_follow_the_commas(read):
    with pytest.raises(InputError, match="Row 3 opens a quote"):
        read('x, kind, y\n0, wide, 4\n1, "tall, 5\n2, 12", 7\n4, thin, 8\n', sep=",")


def test_codes_keep_their_spelling_and_their_missing_values(read):
    content = "zip,class\n02134,01.10\nn/a,01.1\n90210,12.25\n"
    found = read(content, codes=["zip", "class"])
    assert found["zip"].fillna("missing").tolist() == ["02134", "missing", "90210"]
    assert found["class"].tolist() == ["01.10", "01.1", "12.25"]
    with pytest.raises(InputError, match=r"no column 'zipp'\. Did you mean 'zip'"):
        read(content, codes=["zipp"])
