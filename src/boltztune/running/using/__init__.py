"""A model's answers for files of any size, for the commands and for ``impute_file``.

A task answers one piece of a file. ``delivery`` hands the answers to their outputs, and ``folders``
does that for each part of a folder, here or on a cluster.
"""
