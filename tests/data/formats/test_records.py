import gzip
import re

import pytest

from hpopt import HpoptError, load_dataset
from hpopt.data.formats import records
from support.data_files import (
    CASES,
    FASTA,
    LABELS,
    PROTEINS,
    SEQUENCES,
    make_peptides,
    write_file,
)

PIR = "".join(
    f">P1;{name}\nA protein label={y}\nC;Species: Homo sapiens\n {s[:9]} ({s[9:]})*\nC;Date: 1\n\n"
    for name, (y, s) in PROTEINS.items()
)
TABLE = "name\tseq\tfamily\n" + "".join(f"{n}\t{s}\t{y}\n" for n, (y, s) in PROTEINS.items())


@pytest.mark.parametrize(
    "content",
    [
        FASTA.rstrip(),
        FASTA.replace("\n", "\r\n"),
        FASTA.replace("\n", "\r"),
        FASTA.lower(),
        FASTA.encode("utf-8-sig"),
        FASTA.encode("utf-16"),
        FASTA.replace("p1 ", "p1 5 µg A->B ").encode("cp1252"),
        gzip.compress(FASTA.encode()),
        "\n; a comment\n" + FASTA.replace("\n>", "\n\n;another\n>"),
        re.sub("([A-Z]{7})", r"\1 \n", FASTA),
        re.sub("([A-Z]{7})", r"\1--", FASTA).replace("\n>", "*\n>"),
        FASTA.replace(">", "> ").replace("label=", "Label = "),
        re.sub(r"label=(\w+)", r'label="\1" sublabel=x', FASTA),
        re.sub(r"label=(\w+)", r"[label=\1]", FASTA),
        PIR,
        "C; A comment\n" + PIR,
        FASTA.replace("\nM", "\x01other title\nM").replace("p1 ", "p1\x01q1 "),
        TABLE,
    ],
    ids=range(18),
)
def test_load_dataset_reads_sequence_file_variant(tmp_path, content):
    data = load_dataset(
        write_file(tmp_path, content, "proteins.fasta" if content != TABLE else "p")
    )
    assert (data.ids, data.y.tolist(), data.sequences) == (list(PROTEINS), LABELS, SEQUENCES)


@pytest.mark.parametrize("block", [1, 2, 7, 40])
def test_read_records_handles_block_boundaries(tmp_path, monkeypatch, block):
    monkeypatch.setattr(records, "_BLOCK_CHARACTERS", block)
    assert load_dataset(write_file(tmp_path, FASTA)).sequences == SEQUENCES
    with pytest.raises(HpoptError, match="line 11: the sequence 'p6' is empty"):
        load_dataset(write_file(tmp_path, FASTA + ">p5 label=a\nMKV\n>p6 label=a"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FASTA + ">p1 label=a\nMKV\n", "line 1 and .*line 9: two records are named 'p1'"),
        (
            TABLE.replace("name", "id") + "p1\tMKV\tlyase\n",
            "line 2 and .*line 6: two records are named 'p1'",
        ),
        (FASTA + ">m label=a\nM\n", "line 9: the sequence 'm' has only one residue"),
        (">e label=a\n" + FASTA, "line 1: the sequence 'e' is empty"),
        (">c label=a\nATGGCGTACGTTAGC\n>d label=b\nATGGCGTTAGC\n", "looks like DNA"),
        (FASTA + ">x label=a\nMKV>y label=b\nMKV\n", "line 9: the sequence 'x' has '>'"),
        (FASTA + ">\nMKV\n", "line 9: the header has no id"),
        (FASTA + ">p5\nMKV\n", "line 9: 'p5' has no label"),
        (
            ">sp|P12345|NAME_HUMAN A protein OS=Homo sapiens\nMKV\n",
            "label=CLASS.*--labels.*directory",
        ),
        (FASTA.replace("lyase", "kinase"), "only one class"),
        (PIR + ">DL;gene\nA gene\nACGT*\n", "line 25: 'DL;gene' is DNA"),
        (PIR + ">P1;cut\nA protein\nMKV", "line 25: .* ends with \\*"),
        (gzip.compress(FASTA.encode())[:-20], "truncated"),
        ("\n\n", "is empty"),
    ],
    ids=range(14),
)
def test_load_dataset_locates_invalid_record(tmp_path, content, message):
    with pytest.raises(HpoptError, match=f"proteins.*{message}"):
        load_dataset(write_file(tmp_path, content, "proteins"))


def test_load_dataset_decides_alphabet_per_file():
    assert "GGGGAGGGGAGGGGA" in load_dataset(CASES / "glycine_rich.fasta").sequences


def test_load_dataset_excludes_rare_unusable_record(tmp_path):
    peptides = make_peptides(40)
    records = [f">p{i} label={'ab'[i % 2]}\n{text}\n" for i, text in enumerate(peptides)]
    records.insert(3, ">short label=a\nK\n")
    data = load_dataset(write_file(tmp_path, "".join(records)))
    assert (data.sequences, data.y.tolist(), len(data.X)) == (peptides, list("ab" * 20), 40)
    assert "Excluded 1 row with an unusable sequence ('short')" in " ".join(data.notes)
