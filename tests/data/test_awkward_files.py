"""Each file of ../shared/inputs gives its right value, or stops and names the option that does."""

import pytest

import kamin as km

VALUES = {"alpha": 0.3, "beta": 2}
PICTURES = {"where": "phase == 'main'", "columns": {"offered": "f:left_img,j:right_img"}}


@pytest.mark.parametrize(
    ("number", "options", "expected"),
    [
        (1, {}, 15.4796461331),
        (2, {}, 15.4796461331),
        (3, {}, 15.4796461331),
        (4, {}, 9.5739999839),
        (5, {"missing": -1}, 16.3345675126),
        (5, {"options": [0, 1]}, 16.3345675126),
        (5, {"options": "-1,0,1"}, 31.5572326299),
        (6, {}, 24.0738292704),
        (7, {}, 22.7632516030),
        (8, {}, 31.8525719507),
        (9, {}, 16.7129900936),
        (10, {}, 21.5118998812),
        (10, {"carry": True}, 31.3051523803),
        (11, {}, 17.1875949285),
        (12, {}, 10.2692996402),
        (13, {}, 4977.3660543611),
        (14, {}, 25.4133286107),
        (14, {"columns": {"stimulus": "none"}}, 25.9805403423),
        (15, PICTURES, 26.9700770676),
        (16, {"missing": 2}, 50.2227634099),
        (17, {"columns": {"offered": "session"}}, 22.1355635485),
    ],
)
def test_right_value(inputs, number, options, expected):
    (path,) = inputs.glob(f"{number:02}_*")
    assert -km.replay("delta", path, set=VALUES, **options).log_lik.sum() == pytest.approx(
        expected, abs=1e-8
    )
    at_values = km.fit("delta", path, set=VALUES, **options).subjects
    assert -at_values.log_posterior.sum() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("number", "message"),
    [
        (5, "missing='-1'"),
        (15, r"(?s)practice.*'offered': 'f:left_img,j:right_img"),
        (16, "missing='2'"),
        (17, "'offered': 'session'"),
    ],
)
def test_stops_and_asks(inputs, number, message):
    with pytest.raises(km.InputError, match=message):
        km.replay("delta", next(inputs.glob(f"{number:02}_*")))


def test_ids_come_back_as_written_beside_their_own_result(inputs):
    fitted = km.fit("delta", inputs / "06_ids_unequal_lengths.csv", set=VALUES).subjects
    assert list(fitted.subject) == ["007", "7", "10", "2", "1e3"]
    assert list(-fitted.log_lik) == pytest.approx(
        [6.2816377, 10.20447, 2.311272, 0.6931472, 4.583302]
    )


def test_an_export_keeps_every_row_and_mentions_the_log(inputs):
    replayed = km.replay("delta", inputs / "15_keys_and_pictures", **PICTURES)
    assert len(replayed) == 52
    assert replayed.log_lik[replayed.phase != "main"].isna().all()
    assert "P01_bandit_2026-03-02.log" in replayed.attrs["summary"]
