"""What a stage does about ptt's ladder as its epochs go by."""

from boltztune.engines.protocol import Climber
from boltztune.engines.trajectory import Climb
from boltztune.machine.network import Parameters

RENEWALS = (0.5, 0.75, 0.9)  # shares of the epochs after which the reservoir is drawn anew
RENEWAL_EFFORT, FINAL_EFFORT = 0.03, 0.15  # beside the work of the training so far
FINAL_CHAINS = 4096
LEAST_FINAL_WORK = 100 * FINAL_CHAINS


def renew_if_due(trainer: Climber, n_done: int, n_epochs: int) -> None:
    if any(n_done - 1 < share * n_epochs <= n_done for share in RENEWALS):
        trainer.climb(trainer.parameters(), RENEWAL_EFFORT * trainer.work)


def final_climb(trainer: Climber, kept: Parameters) -> Climb:
    """Early stopping may have ``kept`` other parameters than the last."""
    return trainer.climb(kept, max(FINAL_EFFORT * trainer.work, LEAST_FINAL_WORK), FINAL_CHAINS)
