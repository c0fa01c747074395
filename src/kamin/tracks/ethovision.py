"""What the header of an EthoVision XT export means.

It has XT's own fields, and below them those that the lab has defined. Only the lab's can name an
animal: XT's `Subject ID` and `Subject name` are a slot in the arena, which every animal fills in
its turn.
"""

from collections.abc import Mapping

import pandas as pd

# XT's Chinese interface translates its exports.
ENGLISH = {
    "标题行数": "Number of header lines",
    "实验": "Experiment",
    "试验名称": "Trial name",
    "观察区名称": "Arena name",
    "对象名称": "Subject name",
    "对象 ID": "Subject ID",
    "开始时间": "Start time",
    "用户定义的 自变量": "User-defined Independent Variable",
    "录制时间": "Recording time",
    "X 中心": "X center",
    "Y 中心": "Y center",
    "秒": "s",
    "厘米": "cm",
}


def is_export(header: Mapping[str, str]) -> bool:
    has_slot = "Arena name" in header and "Subject name" in header
    return has_slot or "Number of header lines" in header


def slot_fields(headers: pd.DataFrame) -> list[str]:
    """The fields of some exports that sound like an animal's name, and are not."""
    slots = ["Subject name"]
    if "Subject ID" in headers and headers["Subject ID"].dropna().str.fullmatch(r"\d\d?").all():
        slots.append("Subject ID")
    return slots


def lab_fields(header: Mapping[str, str]) -> list[str]:
    """The fields that the lab has defined."""
    names = list(header)
    for last_of_xt in ("User-defined Independent Variable", "Subject ID", "Trial name"):
        if last_of_xt in names:
            return names[names.index(last_of_xt) + 1 :]
    return []


def recording_order(headers: pd.DataFrame) -> pd.Series | None:
    """Each track's place in time, from 1, if XT's clock or its count of trials gives each one."""
    orders = []
    if "Start time" in headers:
        orders += _by_clock(headers["Start time"])
    # The count starts again in each experiment.
    is_one_experiment = "Experiment" not in headers or headers["Experiment"].nunique() <= 1
    if "Trial name" in headers and is_one_experiment:
        counts = headers["Trial name"].astype("string").str.extract(r"^Trial\s*(\d+)$")[0]
        orders.append(counts.astype("Float64"))
    for order in orders:
        if order.notna().all() and order.is_unique:
            return order.rank().astype(int)
    return None


def _by_clock(stamps: pd.Series) -> list[pd.Series]:
    """The order of stamps such as 05/25/2019 14:54:10.041, unless day and month may be swapped."""
    digits = stamps.astype("string").str.replace(r"\W+", " ", regex=True)
    orders = []
    for date in ("%m %d %Y", "%d %m %Y", "%Y %m %d"):
        times = pd.to_datetime(digits, format=f"{date} %H %M %S %f", errors="coerce")
        if times.notna().all():
            orders.append(times.rank())
    return orders[:1] if all(order.equals(orders[0]) for order in orders) else []
