"""The default spaces and first guesses. The first recipe that applies decides."""

from typing import Any

from boltztune.models.parameters.settings import is_sequence
from boltztune.search.recipes import autoencoder, basic, density, pairwise, predictor, table
from boltztune.search.recipes.recipe import Job, Recipe

RECIPES = (
    predictor.RECIPE,
    autoencoder.RECIPE,
    pairwise.RECIPE,
    density.RECIPE,
    table.RECIPE,
    basic.RECIPE,
)


def recipe_for(job: Job) -> Recipe:
    return next(recipe for recipe in RECIPES if recipe.applies(job))


def default_space(recipe: Recipe, job: Job) -> dict[str, Any]:
    """Return the recipe's space, less what the user has set."""
    task, space = job.task, recipe.space(job)
    if is_sequence(rates := task.estimator.learning_rate_schedule):  # it sets each epoch's rate
        space.pop("n_iter", None)
        if None not in list(rates):
            space.pop("learning_rate", None)
    elif task.is_timed:
        space.setdefault("n_iter", task.estimator.n_iter)
    kept = task.chosen.keys() - set(basic.PAPERS_FOUR)
    space = {name: entry for name, entry in space.items() if name not in kept}
    # The best parameters then name the units.
    return space | {"visible": "binned"} if job.is_binned else space
