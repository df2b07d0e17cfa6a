"""The names of the files in a folder of results."""

STUDY_FILE = "study.sqlite"
MODEL_FILE = "model.safetensors"
TRIALS_FILE = "trials.csv"
HISTORY_FILE = "history.csv"
RESULTS_FILE = "results.csv"
REPORT_FILE = "report.html"
TABLES_FOLDER, FIGURES_FOLDER = "tables", "figures"

# What a search or a training may write, and so must not find there as someone else's file.
SEARCH_OUTPUTS = [MODEL_FILE, TRIALS_FILE, RESULTS_FILE, REPORT_FILE] + [
    f"{TABLES_FOLDER}/{name}.{ending}"
    for name in ("scores", "parameters", "significance", "ranks", "areas", "trials")
    for ending in ("csv", "md", "tex")
]
TRAINING_OUTPUTS = [MODEL_FILE, TRIALS_FILE, HISTORY_FILE]
