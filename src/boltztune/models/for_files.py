"""A model as files need it: with an encoder, even if it was fitted on a plain array."""

import copy
from collections.abc import Sequence
from typing import Any

from boltztune._errors import InputError
from boltztune.models.classifiers import Classifier
from boltztune.models.imputer import Imputer
from boltztune.models.predictors import Predictor
from boltztune.tables import TableEncoder


def with_encoder(model: Any, not_missing: Sequence[str] = ()) -> Any:
    """Return a copy that takes raw tables, in which these spellings of a gap are values."""
    model = model.model_ if isinstance(model, Imputer) else model
    model, encoder = copy.copy(model), copy.copy(model.encoder_)
    if encoder is None:
        names = getattr(model, "feature_names_in_", range(model.n_features_in_))
        visible, clips = model.fitted_.units.visible, model.out_of_range == "clip"
        encoder = TableEncoder.for_units(list(names), visible, passes_through=clips)
    encoder.not_missing_ += (not_missing,) if isinstance(not_missing, str) else tuple(not_missing)
    model.encoder_ = encoder
    return model


def machine_of(model: Any) -> Any:
    """Return the generative model: of a classifier, the stack as it was before fine-tuning."""
    if isinstance(model, Predictor):
        raise InputError(
            f"An {type(model).__name__} only predicts its label. For this, tune a model without "
            "--objective prediction."
        )
    return model.stack_ if isinstance(model, Classifier) else model
