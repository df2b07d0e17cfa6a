"""Alignments as Pfam, Rfam and HH-suite write them."""

import pytest

import boltztune as bt
from tests.files.filling import fill

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
FORMS = {
    "rna.fasta": (">a\nACGU-\n>b\nUUGCA\n", ["ACGU-", "UUGCA"]),
    "lower.fa": (">a\nacgt-\n>b\nttgca\n", ["ACGT-", "TTGCA"]),
    "masked.fa": (">a\nacGT-\n>b\nTTgcA\n", ["ACGT-", "TTGCA"]),
    "dots.fasta": (">a\nAC.T.\n>b\nTT.CA\n", ["AC-T-", "TT-CA"]),
    "a.a2m": (">a\nMK.L-\n>b\nMKwLF\n", ["MKL-", "MKLF"]),
    "a2m.fasta": (">a\nMK.L-\n>b\nMKwLF\n", ["MKL-", "MKLF"]),
    "a.a3m": (
        "#A3M#\n>ss_pred PSIPRED\nCCHH\n>ss_conf\n9876\n>Consensus\nmkxl\n>a\nMKL-\n>b\nMKwwLF\n\0",
        ["MKL-", "MKLF"],
    ),
    "a3m.txt": (">ss_conf\n9876\n>a\nMKL-\n>b\nMKwwLF\n", ["MKL-", "MKLF"]),
    "seed.sto": (
        "# STOCKHOLM 1.0\n#=GS a/1-3 AC P1\na/1-3 MK.L\nb/1-4 MKWL\n#=GR b/1-4 SS CCHH\n//\n",
        ["MK-L", "MKWL"],
    ),
    "full.txt": ("# STOCKHOLM 1.0\n\na MK.\nb MKw\n\na L-\nb LF\n//\n", ["MKL-", "MKLF"]),
    "rfam.stk": (
        "# STOCKHOLM 1.0\na AC-GU\nb AUUG-\n#=GC SS_cons <<.>>\n#=GC RF aC.Gu\n//\n",
        ["ACGU", "AUG-"],
    ),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_each_form_gives_its_sites_and_goes_back_unchanged(tmp_path, name, end):
    text, expected = FORMS[name]
    (path := tmp_path / name).write_bytes(text.replace("\n", end).encode())
    assert bt.read_table(path).values.sum(axis=1).tolist() == expected
    assert fill(path).read_bytes() == path.read_bytes()
    assert bt.read_table(fill(path, "other.afa")).values.sum(axis=1).tolist() == expected


@pytest.mark.parametrize(
    ("name", "known", "gapped", "filled"),
    [
        ("a.fasta", ">s\nacgu\n", ">t\nan\nru\n", ">t\nac\nru\n"),
        ("a.a3m", ">s\nMKL-F\n", ">t\nXwKUXF\n", ">t\nMwKUXF\n"),
    ],
)
def test_unknown_letters_are_filled_but_never_deleted(tmp_path, name, known, gapped, filled):
    (path := tmp_path / name).write_text(known * 30 + gapped)
    assert fill(path).read_text() == known * 30 + filled


def test_one_of_several_families_is_chosen(tmp_path):
    text = "".join(f"# STOCKHOLM 1.0\n#=GF ID {x}\na {x}\nb {x}\n//\n" for x in ("MKL", "WF"))
    (path := tmp_path / "a.sto").write_text(text)
    assert [bt.read_table(path, key=x).values.shape[1] for x in (None, "WF")] == [3, 2]
    path.write_text(text[:-3])
    with pytest.raises(bt.InputError, match="cut off"):
        bt.read_table(path)
