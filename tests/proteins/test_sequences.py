import pytest

from hpopt import HpoptError
from hpopt.proteins.sequences import check_protein_alphabet, clean_sequences


@pytest.mark.parametrize("text", ["mkvla", "MKVLA*", "MK-V..LA*--", " MKV\nLA\t"])
def test_clean_sequences_normalizes_case_gaps_and_stop(text):
    assert clean_sequences([text]) == ["MKVLA"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("M", "only one residue"),
        ("L", "only one residue"),
        ("", "is empty"),
        ("MKL*VA", "stop .* position 4"),
        ("MKL1VA", "'1' at position 4"),
        ("MKLßVA", "'ß'"),
        ("XXXX", "none of the 20"),
        (None, "must be a string"),
    ],
)
def test_clean_sequences_rejects_invalid_sequence(text, message):
    with pytest.raises(HpoptError, match=f"Sequence 2 .*{message}"):
        clean_sequences(["MKVLA", text])


@pytest.mark.parametrize(
    "texts",
    [
        ["ATGGCGTACGTTAGC"],
        ["auggcguacguuagc"],
        ["MKVLA", "ATGGCGTACGTTAGC", "ATGGCGTACGNNAGC"],
        ["ATGGCG", "TACGTT", "AGCAGC"],
    ],
)
def test_clean_sequences_rejects_nucleic_acid_list(texts):
    with pytest.raises(HpoptError, match=r"Sequence \d looks like DNA or RNA"):
        clean_sequences(texts)


def test_clean_sequences_accepts_glycine_rich_peptide_among_proteins():
    texts = ["MKVLA", "GGAGGTGGAGGCGG", "PDQCKTSPE"]
    assert clean_sequences(texts) == texts


def test_check_protein_alphabet_names_file():
    with pytest.raises(HpoptError, match=r"genes\.fasta looks like DNA"):
        check_protein_alphabet(["ATGGCGTACGTTAGC"], "genes.fasta")
