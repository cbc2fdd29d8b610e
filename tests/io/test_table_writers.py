"""One table, written as R, pandas, polars, Excel and PLINK write it, must give the same values or be refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import openadmix as oa
from openadmix.io.traits import Traits

POPULATIONS = ["East Asia", "East Africa", "Europe", "!Xun", "none"]
CAUSES = "--id-column|fields, not"


def made_up(seed):
    """The samples, and a table that has them in another order, lacks some and has others."""
    rng = np.random.default_rng(seed)
    size = int(rng.choice([12, 40, 150]))
    numbers = [np.arange(size + 4), np.arange(1, size + 5), 100_000 + rng.permutation(size + 4)][seed % 3]
    ids = np.array([f"s{n}" for n in numbers]) if seed % 4 == 3 else numbers
    fids = [ids, np.zeros(len(ids), int), np.arange(len(ids)) // 3 + 1][rng.integers(3)]
    table = pd.DataFrame({"FID": fids, "IID": ids})
    samples = pl.DataFrame({name: table[name].astype(str).tolist() for name in table})[:size]
    table["age"] = rng.integers(1, 90, len(ids))
    table["height"] = rng.normal(170, 8, len(ids)).round(2)
    table["pop"] = rng.choice(POPULATIONS, len(ids))
    table.loc[rng.integers(len(ids)), "height"] = np.nan
    table = table[: size if rng.random() < 0.3 else None]
    table = table.sample(frac=rng.choice([1, 0.85]), random_state=seed) if rng.random() < 0.8 else table
    return samples, table.reset_index(drop=True) if rng.random() < 0.5 else table


def as_r(table, separator, corner, row_names, decimal="."):
    """write.csv, write.csv2 and write.table, which quote text, and write 100000 as 1e+05."""

    def cell(value):
        if isinstance(value, str):
            return f'"{value}"'
        return "NA" if value != value else "1e+05" if value == 100_000 else f"{value:g}".replace(".", decimal)

    rows = [[f'"{name}"', *map(cell, row)] for name, row in zip(row_names, table.itertuples(index=False), strict=True)]
    return "".join(separator.join(row) + "\n" for row in [['""'] * corner + [*map(cell, table)], *rows])


def as_polars(table):
    return pl.DataFrame({name: table[name].tolist() for name in table}).fill_nan(None)


def as_excel(table, separator, decimal, title=""):
    padding = separator * (table.shape[1] - 1) + "\r\n"
    body = table.to_csv(index=False, sep=separator, decimal=decimal, lineterminator="\r\n")
    return "\ufeff" + (title and title + 2 * padding) + body + padding


def as_plink(table, separator, header):
    table = table.assign(pop=table["pop"].str.replace(" ", "_"))
    return header[:1].strip("F") + table.to_csv(index=False, sep=separator, na_rep="NA", header=bool(header))


def writings(table, heading):
    """By name, each text."""
    own = table.drop(columns="FID").rename(columns={"IID": heading})
    return {
        "write.csv": as_r(own, ",", True, table.index + 1),
        "write.csv2": as_r(own, ";", True, table.index + 1, ","),
        "write.table": as_r(own, " ", False, table.index + 1),
        "write.table, with tabs": as_r(own, "\t", False, table.index + 1),
        "write.csv, read and written again": as_r(
            own.assign(X=np.arange(1, len(own) + 1))[["X", *own]], ",", True, range(1, len(own) + 1)
        ),
        "pandas": own.to_csv(),
        "pandas, with tabs": own.to_csv(sep="\t"),
        "pandas, without an index": own.to_csv(index=False),
        "pandas, indexed by ID": own.set_index(heading).to_csv(),
        "pandas, with the IDs last": own[[*own.columns[1:], heading]].to_csv(),
        "pandas, read and written again": own.reset_index(names="Unnamed: 0").to_csv(),
        "polars": as_polars(own).write_csv(),
        "polars, with row numbers": as_polars(own).with_row_index().write_csv(separator="\t"),
        "Excel": as_excel(own, ",", "."),
        "Excel, in German": as_excel(own, ";", ","),
        "Excel, with a title": as_excel(own, "\t", ".", "Table 1"),
        "plink": as_plink(table, " ", "FID"),
        "plink2": as_plink(table, "\t", "#FID"),
        "plink, without a header": as_plink(table, " ", ""),
    }


def odd_writings(table, heading):
    own = table.drop(columns="FID").rename(columns={"IID": heading})
    return {
        "R, with the IDs as row names": as_r(own.drop(columns=heading), " ", False, own[heading]),
        "pandas, with the IDs as a nameless index": own.set_index(heading).rename_axis(None).to_csv(),
        "pandas, without a header": own.to_csv(header=False),
        "pandas, without a header or an index": own.to_csv(header=False, index=False),
        "pandas, with spaces": own.to_csv(sep=" ", index=False),
        "spaces, without quotes": own.to_csv(sep="\t", index=False, na_rep="NA").replace("\t", " "),
    }


def check(path, samples, table):
    clean = table.set_index(table["IID"].astype(str)).reindex(samples["IID"].to_list())
    traits = Traits.read(path, samples)
    age, height, pop = traits.columns
    np.testing.assert_array_equal(traits.numbers(age), clean["age"])
    np.testing.assert_array_equal(traits.numbers(height), clean["height"])
    labels = oa.read_labels(path, samples, [pop])["population"].str.replace("_", " ")
    assert labels.fill_null("").to_list() == clean["pop"].fillna("").tolist()


@pytest.mark.parametrize("seed", range(12))
def test_what_programs_write_by_default_is_read(tmp_path, seed):
    samples, table = made_up(seed)
    for name, text in writings(table, ["IID", "eid", "Sample ID", "sample_id", "ID"][seed % 5]).items():
        (path := tmp_path / name).write_bytes(text.encode())
        check(path, samples, table)


@pytest.mark.parametrize("seed", range(12))
def test_any_other_writing_gives_the_same_values_or_names_the_cause(tmp_path, seed):
    samples, table = made_up(seed)
    refusals, texts = [], writings(table, "animal") | odd_writings(table, "animal")
    for name, text in texts.items():
        (path := tmp_path / name).write_bytes(text.encode())
        try:
            check(path, samples, table)
        except oa.InputError as error:
            refusals.append(str(error))
    assert all(any(cause in message for cause in CAUSES.split("|")) for message in refusals), refusals
    assert len(refusals) < len(texts)
