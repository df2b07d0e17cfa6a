"""The end of every report: what it takes to repeat the work."""

from boltztune.reports.blocks import Facts, Section
from boltztune.reports.wording import plural
from boltztune.results.reading import StoredStudy
from boltztune.studies.published import CITATIONS


def provenance(study: StoredStudy) -> Section:
    calls = study.invocations()
    versions = (", ".join(f"{n} {v}" for n, v in used.items()) for used in calls["versions"])
    items = [("Command", command) for command in dict.fromkeys(calls["command"])]
    items += [("Seed", str(study.settings.get("seed")))]
    items += [("Started", started) for started in calls["started"][:1]]
    items += [("Versions", text) for text in dict.fromkeys(versions)]
    items += [("Processor", cpu) for cpu in dict.fromkeys(calls["cpu"])]
    for data in study.datasets().itertuples():
        sizes = (
            f"{plural(data.n_features, 'feature')}; {data.n_train:,} training, "
            f"{data.n_validation:,} validation and {data.n_test:,} test rows"
        )
        if data.n_train:
            items += [("Data", f"{data.name}: {sizes}"), ("SHA-256", data.checksum)]
        else:
            items += [("Function", f"{data.name}, of {plural(data.n_features, 'variable')}")]
    searches = study.searches().query("run == 1 and status == 'finished'")
    for search in searches.drop_duplicates("dataset").itertuples():
        exhibits = study.exhibits(search.Index)
        items += [("Reading", f"{search.dataset}: {note}") for note in exhibits.get("reading", ())]
        if "holds" in exhibits:
            items.append(("What this holds", f"{search.dataset}: {exhibits['holds']}"))
    if study.settings.get("paper") in CITATIONS:
        items.append(("Paper", CITATIONS[study.settings["paper"]]))
    return Section("How this was made", [Facts(items)])
