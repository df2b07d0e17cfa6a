"""Our optimizers, offered to other tuners."""

from boltztune.integrations import optuna

__all__ = ["optuna"]
