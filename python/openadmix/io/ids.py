"""The one join on samples. Whatever carries sample IDs, in a file or in memory, finds its samples here."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from openadmix import runtime
from openadmix.arrays import Indices
from openadmix.errors import InputError

NAMED_IN_A_NOTE = 3
# smartpca writes FID:IID, and PLINK's VCFs have FID_IID.
JOINERS = (":", "_")
# R writes the ID 100000 as 1e+05, and pandas writes 14 as 14.0 in a column that has a gap.
WHOLE_AS_DECIMAL = r"^(\d{1,15}\.0|\d(\.\d{1,4})?e\+(0[5-9]|1[0-5]))$"


def match_samples(
    name: object,
    ids: pl.DataFrame,
    samples: pl.DataFrame,
    *,
    lines: Sequence[int] = (),
    on_fid: bool = False,
    report: bool = True,
    is_list: bool = False,
) -> pl.Series:
    """Each sample's row of `ids`, or null. Says how many rows matched, and names a few that did not.

    Both frames have IID and perhaps FID, as text. Programs make up FIDs in different ways, so those count only where
    the IID is not enough, or if `on_fid`. `name` is what messages call the rows, and `lines` where each is in it.
    A list is meant to leave samples out, so those are not named.
    """
    ours, theirs = _spelled_alike(_key_columns(samples), _key_columns(ids))
    if not theirs["IID"].is_in(ours["IID"].implode()).any():
        raise InputError(no_match(name, ids["IID"], samples))
    key = ["FID", "IID"] if on_fid or _needs_fid(name, ours, theirs) else ["IID"]
    rows = theirs.select(key).with_row_index("row")
    found = rows.join(ours, on=key, how="semi", maintain_order="left")
    if len(twice := found.filter(found.select(key).is_duplicated())):
        first, second = twice.join(twice.select(key).head(1), on=key, maintain_order="left")["row"][:2]
        place = f"lines {lines[first]} and {lines[second]}" if lines else f"rows {first + 1} and {second + 1}"
        raise InputError(f"{name}: {place} differ about sample {ids['IID'][first]}. Keep one.")
    places = ours.select(key).join(found, on=key, how="left", maintain_order="left")["row"]
    strangers = ids["IID"].filter(~rows["row"].is_in(found["row"].implode()))
    absent = samples["IID"].filter(places.is_null())
    if len(strangers) and len(absent) and (slip := _misspelling(strangers, absent)):
        raise InputError(f"{name}: {slip} Spell the IDs as the genotypes do.")
    if report:
        runtime.note(
            f"{name}: {len(found):,} of {len(ids):,} rows match a sample."
            + (f" Not among the samples: {few(strangers)}." if len(strangers) else "")
            + (f" Samples without a row: {few(absent)}." if len(absent) and not is_list else "")
        )
    return places


def match_all_samples(name: object, ids: pl.DataFrame, samples: pl.DataFrame, *, report: bool = True) -> Indices:
    """`match_samples`, for rows that no sample can do without."""
    if (rows := match_samples(name, ids, samples, report=report)).has_nulls():
        raise InputError(
            f"The IDs of {name}, such as {ids['IID'][0]}, do not match: it has no row for {rows.null_count():,} of the "
            f"{len(samples):,} samples: {few(samples['IID'].filter(rows.is_null()))}. Add them, or leave them out."
        )
    return rows.to_numpy().astype(np.int64)


def few(names: pl.Series, most: int = NAMED_IN_A_NOTE) -> str:
    listed = ", ".join(names.head(most).fill_null(""))
    return listed + (f" and {len(names) - most:,} more" if len(names) > most else "")


def spellings(samples: pl.DataFrame) -> set[str]:
    """The other ways in which a table can name the samples: with the FID in front or, if it is there, without it."""
    tails = {iid[joiner.end() :] for iid in samples["IID"] for joiner in re.finditer("[:_]", iid)}
    if "FID" not in samples.columns:
        return tails
    return tails | {f"{fid}{joiner}{iid}" for fid, iid in samples.select("FID", "IID").rows() for joiner in JOINERS}


def as_whole_number(cell: str) -> str:
    return str(int(Decimal(cell))) if re.match(WHOLE_AS_DECIMAL, cell) else cell


def no_match(name: object, ids: pl.Series, samples: pl.DataFrame) -> str:
    """The message for IDs of which none is a sample's."""
    hint = _misspelling(ids, samples["IID"])
    if not hint and not spellings(samples).isdisjoint(ids):
        hint = "One side seems to have FID_IID or FID:IID, and the other the IID alone. Give the table a column FID."
    return (
        f"{name} names none of the samples: its IDs do not match theirs, such as {samples['IID'][0]!r}. {hint}".strip()
    )


def _key_columns(frame: pl.DataFrame) -> pl.DataFrame:
    keys = frame.select(pl.col("^[FI]ID$").cast(pl.String).fill_null("").str.strip_chars().str.normalize("NFC"))
    return keys if "FID" in keys.columns else keys.with_columns(FID=pl.lit(None, pl.String))


def _spelled_alike(ours: pl.DataFrame, theirs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    for key in ("FID", "IID"):
        odd = theirs[key].filter(theirs[key].str.contains(WHOLE_AS_DECIMAL) & ~theirs[key].is_in(ours[key].implode()))
        if len(odd):
            theirs = theirs.with_columns(pl.col(key).replace({cell: as_whole_number(cell) for cell in odd}))

    def joined(frame: pl.DataFrame, fid: pl.Expr, joiner: str) -> pl.DataFrame:
        return frame.select(IID=pl.concat_str(fid, "IID", separator=joiner), FID=pl.lit(None, pl.String))

    def meet(first: pl.DataFrame, second: pl.DataFrame) -> bool:
        return first["IID"].is_in(second["IID"].drop_nulls().implode()).any()

    if not meet(ours, theirs):
        for fid in (pl.col("FID"), pl.col("IID"), pl.lit("0")):
            for joiner in JOINERS:
                for pair in ((joined(ours, fid, joiner), theirs), (ours, joined(theirs, fid, joiner))):
                    if meet(*pair):
                        return pair
    return ours, theirs


def _has_families(frame: pl.DataFrame) -> bool:
    """Programs that know no family write the IID again, or 0."""
    return ((frame["FID"] != frame["IID"]) & ~frame["FID"].is_in(["0", ""])).any()


def _needs_fid(name: object, ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    pairs = theirs.unique(maintain_order=True).join(ours.unique(), on="IID", suffix="_ours", maintain_order="left")
    agree = (pairs["FID"] == pairs["FID_ours"]).fill_null(False)
    if pairs.select("IID", "FID_ours").n_unique() > pairs["IID"].n_unique():
        if not agree.any():
            raise InputError(f"Some samples share an IID, so {name} needs a column of FIDs that are the genotypes'.")
        return True
    if not (_has_families(ours) and _has_families(theirs)):
        return False
    if pairs["IID"].is_duplicated().any():
        return agree.any()
    # Where the FIDs are of one kind, another FID may mean another person.
    comparable = pairs["FID"].is_in(ours["FID"].implode()) | agree.any()
    if len(other := pairs.filter(~agree & comparable & ~pairs["FID"].is_in(["0", ""]))):
        fid, iid, own = other.select("FID", "IID", "FID_ours").row(0)
        raise InputError(
            f"{name} puts sample {iid} in the family {fid}, but the genotypes put it in {own}. If they are one sample, "
            "give --id-column the column of IIDs. If they are two, give it the columns of FIDs and IIDs."
        )
    return False


def _misspelling(strangers: pl.Series, absent: pl.Series) -> str:
    """Why a row that matches no sample is nearly the ID of a sample without a row, if it is."""
    for cause, plain in (
        ("letter case", pl.col("id").str.to_lowercase()),
        ("leading zeros, which spreadsheets drop", pl.col("id").str.replace(r"^0+(\d+)$", "$1")),
        ("a space in place of _", pl.col("id").str.replace_all(r"\s", "_")),
    ):
        theirs, ours = (side.to_frame("id").with_columns(plain=plain) for side in (strangers, absent))
        if len(alike := theirs.join(ours, on="plain", maintain_order="left").filter(pl.col.id != pl.col.id_right)):
            return f"The ID {alike['id'][0]!r} differs from the sample {alike['id_right'][0]!r} only in {cause}."
    return ""
