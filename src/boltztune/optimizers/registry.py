"""The built-in optimizers by name. A new one is one module and one line here."""

from importlib import import_module

from boltztune.optimizers.settings import BuiltIn

# Named as text so that Optuna and Hyperopt load only when they are used.
OPTIMIZERS = {
    "auto": "auto:Auto",
    "random": "random_search:RandomSearch",
    "hs": "harmony:HarmonySearch",
    "ihs": "harmony:ImprovedHarmonySearch",
    "ghs": "harmony:GlobalBestHarmonySearch",
    "nghs": "harmony:NovelGlobalHarmonySearch",
    "sghs": "harmony:SelfAdaptiveHarmonySearch",
    "psf-hs": "harmony:SettingFreeHarmonySearch",
    "pso": "swarm:ParticleSwarm",
    "aiwpso": "swarm:AdaptiveInertiaSwarm",
    "cs": "cuckoo:CuckooSearch",
    "fa": "firefly:Firefly",
    "bsa": "backtracking:BacktrackingSearch",
    "jade": "differential:Jade",
    "cobide": "differential:Cobide",
    "l-shade": "shade:LShade",
    "hyperopt-rs": "from_hyperopt:HyperoptRandom",
    "hyperopt-tpe": "from_hyperopt:HyperoptTpe",
    "optuna-tpe": "from_optuna:OptunaTpe",
    "cma-es": "from_optuna:OptunaCmaEs",
}
ALIASES = {"qhs": ("hs", "quaternion"), "qihs": ("ihs", "quaternion")}


def built_in(name: str) -> type[BuiltIn]:
    module, class_name = OPTIMIZERS[name].split(":")
    return getattr(import_module(f"{__package__}.{module}"), class_name)
