"""The built-in optimizers by name. A new one is one module and one line here."""

from importlib import import_module

from boltztune.optimizers.settings import BuiltIn

# Named as text so that Optuna and Hyperopt load only when they are used.
OPTIMIZERS = {
    "auto": "auto:Auto",
    "random": "random_search:RandomSearch",
    "hs": "metaheuristics.harmony:HarmonySearch",
    "ihs": "metaheuristics.harmony:ImprovedHarmonySearch",
    "ghs": "metaheuristics.harmony:GlobalBestHarmonySearch",
    "nghs": "metaheuristics.harmony:NovelGlobalHarmonySearch",
    "sghs": "metaheuristics.harmony:SelfAdaptiveHarmonySearch",
    "psf-hs": "metaheuristics.harmony:SettingFreeHarmonySearch",
    "pso": "metaheuristics.swarm:ParticleSwarm",
    "aiwpso": "metaheuristics.swarm:AdaptiveInertiaSwarm",
    "cs": "metaheuristics.cuckoo:CuckooSearch",
    "fa": "metaheuristics.firefly:Firefly",
    "bsa": "metaheuristics.backtracking:BacktrackingSearch",
    "jade": "metaheuristics.differential:Jade",
    "cobide": "metaheuristics.differential:Cobide",
    "l-shade": "metaheuristics.shade:LShade",
    "hyperopt-rs": "wrappers.from_hyperopt:HyperoptRandom",
    "hyperopt-tpe": "wrappers.from_hyperopt:HyperoptTpe",
    "optuna-tpe": "wrappers.from_optuna:OptunaTpe",
    "cma-es": "wrappers.from_optuna:OptunaCmaEs",
}
ALIASES = {"qhs": ("hs", "quaternion"), "qihs": ("ihs", "quaternion")}


def built_in(name: str) -> type[BuiltIn]:
    module, class_name = OPTIMIZERS[name].split(":")
    return getattr(import_module(f"{__package__}.{module}"), class_name)
