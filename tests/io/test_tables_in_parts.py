"""A table that is saved in parts is the same as one that is saved whole."""

import gzip

import pandas as pd
import plain
import pytest

import kamin as km

SWEEP = {"subjects": 100, "trials": 3, "set": {"alpha": [0.2, 0.6]}, "seed": 1}


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".csv.gz", ".parquet"])
def test_parts_make_the_same_file(tmp_path, ending):
    whole, joined = tmp_path / f"whole{ending}", tmp_path / f"parts{ending}"
    km.save(km.simulate("delta", "reversal", **SWEEP), whole)
    parts = list(km.simulate_in_parts("delta", "reversal", **SWEEP, most_rows=200))
    assert len(parts) > 1
    km.save(iter(parts), joined)
    if ending == ".parquet":
        pd.testing.assert_frame_equal(pd.read_parquet(joined), pd.read_parquet(whole))
    else:
        unpack = gzip.decompress if "gz" in ending else bytes
        assert unpack(joined.read_bytes()) == unpack(whole.read_bytes())


def test_a_later_part_may_have_more_labels_and_another_order_of_columns(tmp_path):
    parts = [pd.DataFrame({"a": pd.Categorical(map(str, range(n))), "b": n}) for n in (1, 300)]
    km.save([parts[0], parts[1][["b", "a"]]], tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet").to_numpy().tolist() == [
        row for part in parts for row in part.to_numpy().tolist()
    ]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([], "no parts"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})], "differ in the columns a, b"),
        ([pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [0.5]})], "same type"),
        ([pd.DataFrame({"a": [1]}), "a"], "not a str"),
    ],
)
def test_a_bad_part_leaves_the_earlier_file(tmp_path, parts, message):
    km.save(pd.DataFrame({"a": [7]}), path := tmp_path / "a.parquet")
    with pytest.raises(km.InputError, match=message):
        km.save(parts, path)
    assert list(tmp_path.iterdir()) == [path]
    assert list(pd.read_parquet(path)["a"]) == [7]


def test_no_part_replaces_its_input(tmp_path):
    km.save(plain.study(), path := tmp_path / "a.csv")
    replayed = km.replay("delta", path)
    with pytest.raises(km.InputError, match="one of the inputs"):
        km.save([pd.DataFrame(replayed.to_dict("list")), replayed], path)


def test_a_fit_writes_its_trials_without_joining_them(tmp_path):
    fit = km.fit(["wilson_collins_4", "delta"], plain.study(), method="mle")
    km.save(fit, tmp_path / "fit", report=False)
    assert "trials" not in vars(fit)
    km.save(fit.trials, tmp_path / "whole.csv")
    assert (tmp_path / "fit" / "trials.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
