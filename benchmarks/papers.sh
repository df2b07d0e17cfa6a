#!/bin/sh
# The one-layer cells of both papers, for docs/papers.md: sh benchmarks/papers.sh FOLDER [JOBS]
# Each line takes under an hour on one core, and the same command resumes.
set -e
cells() {
    boltztune reproduce "$1" --datasets "$2" --layers 1 --runs "$3" --jobs "$jobs" --out "$folder/$1-$2"
}
folder=$1 jobs=${2:--1}
cells quaternion-dbn semeion 10
cells metaheuristic-dbm semeion 6
cells quaternion-dbn mnist 10
cells metaheuristic-dbm mnist 8
cells quaternion-dbn caltech101-silhouettes 4
cells metaheuristic-dbm caltech101-silhouettes 1
