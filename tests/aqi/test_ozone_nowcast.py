from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.cross_decomposition import PLSRegression

from readair import aqi
from readair.aqi.ozone_nowcast import HISTORY_HOURS, compute_ozone_nowcast


def make_ozone(hour_count=HISTORY_HOURS, seed=0):
    noise = np.random.default_rng(seed).normal(0, 6, hour_count)
    return 45 + 20 * np.sin(np.arange(hour_count) * np.pi / 12) + noise


def compute_measured_nowcasts(ozone):
    hours = np.flatnonzero(~np.isnan(ozone))
    return compute_ozone_nowcast(hours, ozone[hours])


def index_ozone(values, **arguments):
    timestamps = [datetime(2025, 6, 1) + timedelta(hours=hour) for hour in range(len(values))]
    frame = pl.DataFrame({"time": timestamps, "O3 (ppb)": values}, nan_to_null=True)
    return aqi.index(frame, "us", **arguments)["iaqi_o3"].to_list()


@pytest.mark.parametrize("seed", range(3))
def test_compute_ozone_nowcast_complete_history_matches_partial_least_squares(seed):
    ozone = make_ozone(seed=seed)
    hours = range(95, HISTORY_HOURS - 3)
    predictors = [ozone[hour - 95 : hour + 1] for hour in hours]
    targets = [ozone[hour - 4 : hour + 4].mean() for hour in hours]
    expected = PLSRegression(96, scale=False).fit(predictors, targets).predict([ozone[-96:]]).item()
    assert compute_measured_nowcasts(ozone)[-1] == round(expected)


@pytest.mark.parametrize(("gap_hours", "is_fallback"), [(7, False), (8, True)])
def test_compute_ozone_nowcast_gap_above_7_hours_uses_linear_fallback(gap_hours, is_fallback):
    ozone = make_ozone()
    ozone[150 : 150 + gap_hours] = np.nan
    ozone[-1] = 130
    assert (compute_measured_nowcasts(ozone)[-1] == 115) == is_fallback


@pytest.mark.parametrize("value", [0, 40])
def test_compute_ozone_nowcast_constant_history_gives_constant(value):
    assert compute_measured_nowcasts(np.full(HISTORY_HOURS, float(value)))[-1] == value


@pytest.mark.parametrize(
    ("hours", "value"),
    [
        pytest.param(slice(20, None, 13), np.nan, id="single-gaps"),
        pytest.param([*range(100, 107), *range(400, 407)], np.nan, id="7-hour-gaps"),
        pytest.param(slice(100, 150), np.nan, id="long-gap"),
        pytest.param(slice(200, None), 3, id="constant-end"),
        pytest.param(120, 9999, id="outlier"),
    ],
)
def test_compute_ozone_nowcast_updated_regression_matches_fit_to_last_two_weeks(hours, value):
    ozone = make_ozone(600)
    ozone[hours] = value
    end_hours = np.flatnonzero(~np.isnan(ozone))
    expected = [compute_measured_nowcasts(ozone[: hour + 1][-HISTORY_HOURS:])[-1] for hour in end_hours[::3]]
    assert compute_measured_nowcasts(ozone)[::3].tolist() == expected


def test_index_missing_ozone_hours_repeat_nowcast_for_two_hours():
    # 0.85 * 77 + 4.5 = 69.95 ppb.
    assert index_ozone([77.0, np.nan, np.nan, np.nan]) == [100, 100, 100, None]


def test_index_ozone_nowcast_does_not_depend_on_later_hours():
    ozone = make_ozone(400)
    ozone[[340, 368]] = np.nan
    assert index_ozone(ozone)[:370] == index_ozone(ozone[:370])


def test_index_ozone_nowcast_disabled_uses_rolling_mean():
    assert index_ozone([54.0] * 6, ozone_nowcast=False) == [None] * 5 + [50]


@pytest.mark.parametrize("seed", range(5))
def test_compute_ozone_nowcast_after_stuck_monitor_stays_near_the_readings(seed):
    ozone = np.concatenate([np.full(400, 30.0), np.random.default_rng(seed).integers(20, 60, 150)])
    assert compute_measured_nowcasts(ozone).max() <= 2 * ozone.max()
