"""From a user's file to filled gaps, with no flags."""

import numpy as np
import pandas as pd

from tests.cli.helpers import command, survey


def test_tune_then_impute_beats_the_mode_and_the_mean(capsys, tmp_path):
    full, gappy = survey(400)
    gappy.to_csv(tmp_path / "survey.csv", index=False)
    command(capsys, "tune", tmp_path / "survey.csv", "--out", tmp_path / "run")
    command(
        capsys, "impute", tmp_path / "run", tmp_path / "survey.csv", "--out", tmp_path / "b.csv"
    )
    filled = pd.read_csv(tmp_path / "b.csv", dtype={"votes": str})

    gains = {"categories": [], "numbers": []}
    for name in list(full)[1:]:
        gaps = gappy[name].isna()
        truth, ours = full[name][gaps], filled[name][gaps]
        if name in ("age", "income"):
            plain = (gappy[name].mean() - truth) ** 2
            gains["numbers"] += list((plain - (ours - truth) ** 2) / full[name].var())
        else:
            gains["categories"] += list((ours == truth) * 1.0 - (gappy[name].mode()[0] == truth))
    for gain in gains.values():
        assert np.mean(gain) > 3 * np.std(gain) / np.sqrt(len(gain))
