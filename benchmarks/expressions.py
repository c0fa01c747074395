"""Random expressions against plain Python, and the time that one takes on a million rows."""

import time

import numpy as np
import pandas as pd

from kamin.data.expressions import evaluate
from kamin.io.read_table import read_table
from tests.plain_expressions import disagreement, is_refused_when_damaged

ROWS = 1_000_000


def main(count="10000"):
    seeds = range(int(count))
    wrong = list(filter(None, map(disagreement, seeds)))
    print(f"  {len(wrong)} of {len(seeds):,} random expressions differ from plain Python")
    for text in wrong[:5]:
        print(f"    {text}")
    refused = sum(map(is_refused_when_damaged, seeds))
    print(f"  of {len(seeds):,} damaged ones, {refused:,} are refused and the rest give values")

    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "response": pd.array(generator.choice(["left", "right"], ROWS), "string"),
            "star": generator.integers(2, size=ROWS),
            "rt": generator.random(ROWS),
        }
    )
    for text in ("(response == 'left') == (star == 0)", "0.2 < rt < 0.9 and star in [0, 1]"):
        table, start = read_table(frame, (), {}), time.process_time()
        evaluate(table, text, keep_blanks=True)
        print(f"  {text}: {time.process_time() - start:.2f} s for {ROWS:,} rows")
