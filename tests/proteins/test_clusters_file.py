import pytest

from hpopt.errors import HpoptError
from hpopt.proteins.clusters_file import match_clusters, parse_clusters

CD_HIT = """>Cluster 0
0\t2799aa, >PF04998.6|RPOC2_CHLRE/275-3073... *
>Cluster 1
0\t2214aa, >P1... at 80.10%
1\t2215aa, >P2... *
2\t300aa, >P3... at 1:300:5:304/91.00%
"""


def test_parse_clusters_reads_cd_hit():
    assert parse_clusters(CD_HIT, "x.clstr") == {
        "PF04998.6|RPOC2_CHLRE/275-3073": "Cluster 0",
        "P1": "Cluster 1",
        "P2": "Cluster 1",
        "P3": "Cluster 1",
    }


def test_parse_clusters_reads_mmseqs2():
    text = "P1\tP1\r\nP1\tP2\r\n\r\nP3\tP3\r\n"
    assert parse_clusters(text, "x.tsv") == {"P1": "P1", "P2": "P1", "P3": "P3"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "x contains no clusters"),
        ("P1\tP1\nP1,P2\n", "x, line 2: expected a cluster, a tab"),
        ("P1\tP2\nP3\tP2\n", "x, lines 1 and 2: 'P2' is in two clusters"),
        (CD_HIT + "MKVLA\n", "x, line 7: expected a CD-HIT member"),
        (CD_HIT + ">Cluster 2\n0\t9aa, >P1... *\n", "lines 4 and 8.* -d 0"),
    ],
)
def test_parse_clusters_reports_error_location(text, message):
    with pytest.raises(HpoptError, match=message):
        parse_clusters(text, "x")


@pytest.mark.parametrize(
    ("full_id", "short_id"),
    [
        ("sp|P00750|TPA_HUMAN", "P00750"),
        ("sp|P00750|TPA_HUMAN", "TPA_HUMAN"),
        ("ref|NP_000921.1|", "NP_000921.1"),
        ("gb|AAA61213.1|", "AAA61213.1"),
        ("pdb|1TPG|A", "1TPG"),
        ("lcl|contig7_12", "contig7_12"),
        ("gi|4505861|ref|NP_000921.1|", "NP_000921.1"),
        ("gi|4505861", "4505861"),
        ("gnl|Prokka|ABC_00012", "ABC_00012"),
        ("pir||UKHUT", "UKHUT"),
        ("a_name_of_more_than_19_letters", "a_name_of_more_than"),
    ],
)
def test_match_clusters_finds_shortened_id(full_id, short_id):
    assert match_clusters([full_id, "P2"], {short_id: "a", "P2": "b"}, "x") == ["a", "b"]


def test_match_clusters_rejects_unmatched_id():
    with pytest.raises(HpoptError, match="x does not list 1 of the 2 sequence ids: 'P3'"):
        match_clusters(["P1", "P3"], {"P1": "a", "P2": "a"}, "x")


def test_parse_clusters_merges_clusters_of_one_pdb_entry():
    clusters = parse_clusters("P1\tP1\nP1\t1TPG\nP2\tP2\nP2\t1TPG\nP3\tP3\n", "x")
    assert clusters["P1"] == clusters["P2"] == clusters["1TPG"] != clusters["P3"]
