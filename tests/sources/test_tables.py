from pathlib import Path

import dask.dataframe as dd
import example_data
import numpy as np
import pandas as pd
import pytest
from oracles import assert_same

import dkselect
from dkselect import InputError, select_k
from dkselect.sources import csv_file

FEATURES = ["age", "income", "online_share"]
OPTIONS = {"k": "3..5", "id": "customer_id", "scale": "standard"}


@pytest.fixture
def table():
    return example_data.customers(np.random.default_rng(0))


@pytest.fixture
def expected(table):
    return select_k(table[FEATURES].to_numpy(), "3..5", scale="standard")


def test_every_kind_of_table_gives_the_arrays_result(table, expected):
    table.to_parquet("t.parquet", row_group_size=700)
    dd.from_pandas(table, npartitions=12).to_parquet("folder")
    table.to_csv("t.csv.gz", index=False)
    nullable = table.convert_dtypes().astype({"income": str})
    for given in (table, nullable, dd.from_pandas(table, 5), "t.parquet", "folder", "t.csv.gz"):
        selection = select_k(given, **OPTIONS)
        assert_same(selection, expected)
        assert (selection.feature_names, selection.columns_left_out) == (
            tuple(FEATURES),
            ["region"],
        )
        np.testing.assert_array_equal(selection.predict(given), expected.predict(table[FEATURES]))


@pytest.mark.parametrize(
    ("options", "edit"),
    [
        ({"sep": ";", "decimal": ","}, str),
        ({"sep": "\t", "decimal": ","}, str),
        ({"quoting": 1, "decimal": ","}, str),
        ({"lineterminator": "\r\n"}, lambda text: "\ufeff" + text),
        ({}, lambda text: "Customers, 2026\n\n" + text),
        ({"sep": ";"}, lambda text: "Report;;;;\n;;;;\n" + text + ";;;;\n;;;;\n"),
        ({}, lambda text: text.replace("\n1001", "\n\n  \n1001")),
        ({}, lambda text: text.replace(",", ", ").upper()),
        ({}, lambda text: text.replace("\n", ",\n")),
        ({}, lambda text: "Report,of,the,third,quarter\n\n" + text),
        ({}, lambda text: text.replace("north", '"a,\nb"')),
    ],
)
def test_a_csv_file_as_people_save_it(table, expected, options, edit):
    Path("t.csv").write_bytes(edit(table.to_csv(index=False, **options)).encode())
    selection = select_k("t.csv", **OPTIONS)
    assert_same(selection, expected)
    assert (selection.n_rows, selection.n_dropped) == (4000, 0)


@pytest.mark.parametrize("header", [False, ["0", "1", "2"], ["2021", "2020", "2010"]])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_no_header_or_one_of_numbers(table, expected, header, options):
    table[FEATURES].to_csv("t.csv", index=False, header=header, **options)
    assert_same(select_k("t.csv", "3..5", scale="standard"), expected)


@pytest.mark.parametrize("word", ["unknown", "1,250.00", "12 %"])
@pytest.mark.parametrize("row", [0, 3777])
def test_a_stray_word_is_an_error_with_its_row(table, word, row, monkeypatch):
    monkeypatch.setattr(csv_file, "_BATCH_BYTES", 4096)
    table = table.astype({"income": str})
    table.loc[row, "income"] = word
    table.to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=f"line {row + 2} .*income has '{word}'"):
        select_k("t.csv", **OPTIONS)
    with pytest.raises(InputError, match=f"row {row}: the column income has '{word}'"):
        select_k(table, **OPTIONS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (b"a,b\n", "no rows"),
        (b"a,b\nx,y\nz,w\n", "no numeric column"),
        (b"a,b\n" + b"1.5,2\n" * 9 + b"3\n4,5\n", "line 11 .* has 1 cells, not 2"),
        (b"a\tb\n" + b"1,234\t2\n" * 9, "decimals or thousands"),
        (b"n,a\n" + b"x,1.5\n" * 20 + b"Summe,30\nSource: me,\n", "line 22 .* row of totals"),
        (b"a;b\n" + b"950;1\n1.200;2\n" * 9, "the point may mark decimals or thousands"),
        (b"a,a\n" + b"1.5,2\n" * 20, "2 columns named a"),
        ("a,b\n1,2\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_an_unclear_csv_file_names_the_cause(content, message):
    Path("t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        select_k("t.csv")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(4000)[::-1]),
        ("t", np.arange(4000) ** 2),
        ("userId", np.arange(4000) * 7 % 9973),
    ],
)
def test_an_id_is_not_clustered_silently(table, name, values):
    table = table[FEATURES].assign(**{name: values})
    with pytest.raises(InputError, match=f"{name} looks like a row id.*data.id={name}"):
        select_k(table, scale="standard")
    assert select_k(table, [2], features=["age", name], scale="standard").n_features == 2


def test_mixed_units_stop_a_table_and_warn_of_an_array(table):
    with pytest.raises(
        InputError, match=r"income .* over 100 times that of online_share.*standard"
    ):
        select_k(table[FEATURES])
    assert "column 1" in select_k(table[FEATURES].to_numpy(), [3]).warnings[0]
    assert select_k(table[FEATURES], [3], scale="none").n_features == 3


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("ids", [2**62 + np.arange(4000), [f"{i:05}" for i in range(4000)]])
def test_labels_come_back_beside_their_ids(table, suffix, ids):
    table = table.assign(customer_id=ids, count=np.arange(4000) % 3)
    table.loc[5, "age"] = np.nan
    getattr(table, f"to_{suffix}")(f"t.{suffix}", index=False)
    data = {"path": f"t.{suffix}", "id": "customer_id", "weights": "count", "scale": "standard"}
    selection = dkselect.run({"data": data, "k": [4], "output": {"labels": 4}})
    written = pd.read_parquet("results/labels.parquet")
    assert written["customer_id"].tolist() == list(ids)
    np.testing.assert_array_equal(written["label"], selection.predict(table.iloc[:, ::-1]))
    assert (written["label"][5], selection.sizes(1)) == (-1, table["count"].sum() - 2)
    with pytest.raises(InputError, match="no column income, which the model names"):
        selection.predict(table.drop(columns="income"))


def test_an_index_or_a_partition_key_is_no_feature_but_may_be_the_id(table, expected):
    indexed = table.set_index(table["customer_id"].rename("who") * 7 % 9973)[FEATURES]
    indexed.to_parquet("t.parquet")
    table.assign(year=2026)[[*FEATURES, "year"]].to_parquet("hive", partition_cols=["year"])
    for given, name in ((indexed, "who"), ("t.parquet", "who"), ("hive", "year")):
        assert select_k(given, [3], scale="standard").columns_left_out == [name]
        assert_same(select_k(given, **OPTIONS | {"id": name}), expected)


def test_labels_in_another_order_are_refused(cli, table):
    table.to_csv("t.csv", index=False)
    table.assign(label=table["region"])[::-1].to_csv("labels.csv", index=False)
    error = cli(
        "score", "t.csv", "--labels", "labels.csv", "--set", "data.id=customer_id", status=2
    )
    assert "different customer_id in row 0" in error.stderr


def test_the_first_row_of_a_sorted_file_without_a_header_is_data():
    rows = np.repeat([[0, 50], [500, 900]], 300, axis=0) + np.random.default_rng(0).random((600, 2))
    np.savetxt("t.csv", rows, delimiter=",")
    assert select_k("t.csv", [2]).n_rows == 600


def test_the_copy_of_a_csv_file_is_private_and_is_removed(tmp_path, monkeypatch, on_log):
    shared, modes = tmp_path / "shared", []
    shared.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(shared))
    np.savetxt("rows.csv", np.random.default_rng(0).random((50, 2)), delimiter=",")
    on_log("Sampling", lambda: modes.extend(x.stat().st_mode & 0o777 for x in shared.iterdir()))
    select_k("rows.csv")
    assert (modes, list(shared.iterdir())) == ([0o700], [])
