"""The names of the files in a folder of results."""

STUDY_FILE = "study.sqlite"
MODEL_FILE = "model.safetensors"
TRIALS_FILE = "trials.csv"
HISTORY_FILE = "history.csv"
RESULTS_FILE = "results.csv"
REPORT_FILE = "report.html"
TABLES_FOLDER, FIGURES_FOLDER = "tables", "figures"
