"""The `run.json` of a fit."""

import hashlib
import json
from typing import Any

import numpy as np
import pandas as pd

from kamin.data.dataset import Dataset
from kamin.data.description import Description
from kamin.fitting.record import ModelRecord, Stored
from kamin.results.result import RunRecord


class FitSettings(Stored, frozen=True, kw_only=True):
    """`method`, `by`, `labels` and `reading` sum up the models' own."""

    method: str
    why_method: str  # no group was fitted, where that was not asked for
    by: list[str]
    labels: list[str]
    reading: dict[str, Any]
    models: dict[str, ModelRecord]
    compared: list[str] = []  # the fits that a comparison has joined
    prior_count: float = 1.0


class FitRecord(RunRecord, frozen=True, kw_only=True):
    settings: FitSettings
    data_sha256: str
    scored_sha256: str
    data: Description


def scored_digest(dataset: Dataset) -> str:
    """A hash of each subject's scored responses, whatever else a model reads or calls them."""
    rank, labels = pd.factorize(dataset.cells["subject"], sort=True)
    subject = rank[dataset.cell[dataset.scored]]
    order, counts = np.argsort(subject, kind="stable"), np.bincount(subject, minlength=len(labels))
    scored = [list(labels[counts > 0]), counts[counts > 0].tolist()]
    digest = hashlib.sha256(json.dumps(scored).encode())
    for column in dataset.columns:
        if column.kind.response:
            values = dataset.values[column.name][dataset.scored][order]
            if column.labels and values.ndim == 1:
                values = pd.factorize(values)[0].astype("<i4")
            digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()
