"""The model file, in every format that it has had."""
