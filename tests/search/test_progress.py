import pytest

from boltztune.running import progress


def test_the_estimate_comes_early_and_leaves_out_the_start_up(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(progress, "perf_counter", lambda: clock[0])
    with progress.Display(verbose=True) as display:
        display.start(done=0, total=1000, work=1000)
        for clock[0] in (50.0, 52.0, 54.0):  # 50 s to start, then 2 s for each ten trials
            display.advance(10, 10)
    assert capsys.readouterr() == ("", "30 of 1,000 trials, about 3 min left\n")


@pytest.mark.parametrize("is_cached", [True, False])
def test_compiling_is_announced(monkeypatch, capsys, is_cached):
    monkeypatch.setattr(progress, "kernels_are_cached", lambda: is_cached)
    progress.Display(verbose=True).compile()
    assert ("Compiling" in capsys.readouterr().err) != is_cached
