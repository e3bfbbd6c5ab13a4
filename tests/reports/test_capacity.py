import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenkeel.model.config import Config
from evenkeel.model.errors import BadInput
from evenkeel.model.reports import Reading
from evenkeel.reports.capacity import CapacityFile
from evenkeel.reports.cluster_names import match_cluster
from evenkeel.reports.reader import parse_report, read_report

FORMATS = Path(__file__).parents[1] / "formats"
NOON = datetime(2026, 10, 19, 12, tzinfo=UTC)


@pytest.mark.parametrize("suffix", ["json", "yaml", "csv"])
def test_the_stored_samples_with_and_without_their_suffix(suffix):
    path = FORMATS / f"capacity-v1.{suffix}"
    assert (
        read_report(path).readings
        == parse_report(path.read_text(), "body").readings
        == (
            Reading("prod-east", (), {"cpu": 91.5, "memory": 70}, {"cpu": 60}, NOON),
            Reading("prod-west", (), {"cpu": 30, "memory": 25}, {"cpu": 12.5}, NOON),
        )
    )


def test_the_schemas_type_describes_the_sample():
    assert (
        CapacityFile.model_validate_json((FORMATS / "capacity-v1.json").read_text()).clusters[0].cpu_used
        == 60
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffLoad, weekly\r\n\r\nCluster Name;CPU Requests (%);Mem reserved\r\n;;\r\neast;91,5 %;70",
        'sep=,\n"cluster", "cpuReserved", "MEMORY_RESERVED",\n"east", "91,5", 70,\n',
        "cluster\tcpu\tmemory\reast\t91.5%\t70%\r",
        "Cluster\u00a0Name,CPU\u00a0Requests,memory\neast\u00a0,91.5\u00a0%,70",
        "cluster,cpu,memory,unit\neast,0.915,0.7,fraction",
        "cluster,cpu ratio,memory ratio,cpu used\neast,0.915,.7,n/a",
        '{"cluster": "east", "cpu": {"reserved": "91.5%"}, "reserved": {"memory": 70}}',
        '[{"name": "east", "CPUReservedPercent": 91.5, "memory": 70}]',
        "unit: fraction\nclusters:\n  east: {cpu: 0.915, memory: 70%}",
        "# load\n{cluster: east, cpu: 91.5, memory: 70}",
    ],
)
def test_as_people_write_it(text):
    assert parse_report(text, "report").readings == (Reading("east", (), {"cpu": 91.5, "memory": 70}),)


@pytest.mark.parametrize(
    "time",
    ["2026-10-19 12:00", "2026/10/19 12:00:00 UTC", "2026-10-19T14:00+02:00", "1792411200", "1792411200000"],
)
def test_times(time):
    assert parse_report(f"cluster,cpu,time\neast,90,{time}", "r").readings[0].time == NOON


def test_the_newest_row_of_a_cluster_counts():
    text = "cluster,cpu,time\neast,50,2026-10-18\neast,90,2026-10-19\neast,60,2026-10-17"
    assert [each.reserved for each in parse_report(text, "r").readings] == [{"cpu": 90}]


def test_a_total_row_is_no_cluster_and_an_empty_share_is_no_zero():
    report = parse_report("cluster,cpu,memory\neast,90,n/a\nTotal,90,0", "r")
    assert report.readings == (Reading("east", (), {"cpu": 90}),)
    assert report.notes == ("r: not read: an empty memory_reserved, the row 'Total'.",)


def test_what_was_assumed_or_not_read_is_said():
    report = parse_report("cluster,cpu,memroy\neast,90,70\nwest,0.9,3", "r")
    assert report.readings[1].reserved == {"cpu": 0.9}
    assert "not read: 'memroy'" in report.notes[0]
    assert "line 3: cpu_reserved: 0.9 was read as 0.9%" in report.notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("cluster,cpu\neast,0.9", r"line 2: cpu_reserved: 0.9 could mean 90% or 0.9%"),
        ("cluster,cpu,memory\neast,1.05,0.7", r"1.05 could mean 105% or 1.05%"),
        ("cluster,cpu\neast,91,5", "line 2: has more cells"),
        ("cluster,cpu\neast,-5", "line 2: cpu_reserved: '-5' is not a share"),
        ("cluster,cpu\neast,4000", "not an amount"),
        ("cluster,cpu\n,90", "line 2: needs a `cluster`"),
        ("cluster,cpu_resrved\neast,90", "Did you mean 'cpu_reserved'"),
        ("cluster,cpu,cpu requests\neast,90,80", "a second time"),
        ("cluster,cpu\neast,90\neast,50", "line 3: 'east' is listed twice"),
        ("cluster,cpu,time\neast,90,01/02/2026", "year first"),
        ("cluster,cpu\n", "lists no cluster"),
        ("```csv\ncluster,cpu\neast,90\n```", "code fence"),
        ("hello", "is not a report"),
        ('{"schema": "evenkeel.capacity/v2", "clusters": []}', "reads evenkeel.capacity/v1"),
        ('{"clusters": [{"cluster": "east", "cpu": 9', "truncated"),
        ('{"clusterTotals": {}, "nodes": null}', "lists no node"),
        ('{"clusterTotals": {}, "nodes": [{"name": "a"}]}', "--hide-requests"),
    ],
)
def test_bad_reports_name_the_place_and_the_cause(text, message):
    with pytest.raises(BadInput, match=f"^report.*{message}"):
        parse_report(text, "report")


@given(
    st.lists(
        st.sampled_from(
            ["east", "90", "0,5", "%", ",", ";", "\n", '"', "\0", "1e99", "{", ": ", "2026-10-19"]
        )
    )
)
def test_any_table_is_read_in_range_or_refused(pieces):
    try:
        readings = parse_report("cluster,cpu,time\n" + "".join(pieces), "report").readings
    except BadInput as error:
        assert str(error).startswith("report")
    else:
        assert all(0 <= each.reserved["cpu"] <= 1000 for each in readings)


def test_kube_capacity_keeps_node_names_and_takes_one_percent_at_its_word():
    cpu = {"requests": "40m", "requestsPercent": "1%", "limitsPercent": "130%", "utilizationPercent": "7%"}
    totals = {"cpu": cpu, "memory": {"requests": "9000Mi", "requestsPercent": "88%"}}
    text = json.dumps(
        {"nodes": [{"name": "e1", **totals}, {"name": "e2", **totals}], "clusterTotals": totals}
    )
    assert parse_report(text, "r").readings == (
        Reading(None, ("e1", "e2"), {"cpu": 1, "memory": 88}, {"cpu": 7}),
    )


KUBE_TABLE = """\
NODE   CPU REQUESTS   CPU LIMITS    CPU UTIL    MEMORY REQUESTS   MEMORY LIMITS
*      1640m (82%)    130m (7%)     40m (2%)    572Mi (1%)        770Mi (13%)
e1     820m (82%)     10m (1%)      10m (1%)    192Mi (0%)        360Mi (12%)
e2     820m (82%)     120m (12%)    30m (3%)    380Mi (1%)        410Mi (14%)
"""
KUBE_CSV = """\
"NODE","NAMESPACE","POD",CPU CAPACITY (milli),CPU REQUESTS,CPU REQUESTS %%,CPU UTIL %%,MEMORY REQUESTS %%
"*","*","*",2000,1640,82,2,1
"e1","*","*",1000,820,82,1,0
"e1","shop","web-1",1000,100,10,1,0
"e2","*","*",1000,820,82,3,1
"""


@pytest.mark.parametrize(
    "text",
    [
        KUBE_TABLE,
        KUBE_TABLE.replace("%", "%%"),
        KUBE_TABLE.replace(" ", "\u00a0"),
        KUBE_TABLE.replace("1640m (82%)", "360m/2000m "),
        "$ kube-capacity --util\r\n" + KUBE_TABLE.replace("\n", "\r\n\r\n"),
        KUBE_CSV,
        KUBE_CSV.replace(",", "\t"),
        "Monday;;\n" + KUBE_CSV.replace(",", ";").replace('"', "").lower() + ";;;\n",
    ],
)
def test_kube_capacitys_table_and_csv_give_its_totals(text):
    assert parse_report(text, "r.csv").readings == (
        Reading(None, ("e1", "e2"), {"cpu": 82, "memory": 1}, {"cpu": 2}),
    )


def test_kube_capacity_prints_no_totals_for_one_node():
    header, _, _, node = KUBE_TABLE.splitlines()
    assert parse_report(f"{header}\n{node}", "r").readings == (
        Reading(None, ("e2",), {"cpu": 82, "memory": 1}, {"cpu": 3}),
    )


@pytest.mark.parametrize(
    "text, words",
    [
        (KUBE_TABLE.replace("*    ", "e0   "), "one row of totals"),
        (KUBE_TABLE * 2, "one row of totals"),
        (KUBE_TABLE.replace("130m (7%)", ""), "line 2: its cells do not line up"),
        (KUBE_TABLE.replace("1640m (82%)", "1640m"), "line 2: CPU REQUESTS"),
        (KUBE_TABLE.splitlines()[0], "lists no node"),
        ("NODE,CPU REQUESTS\ne1,820", "CPU REQUESTS %"),
    ],
)
def test_a_damaged_kube_capacity_table_is_refused(text, words):
    with pytest.raises(BadInput, match=words):
        parse_report(text, "r")


CLUSTERS = {
    "east": {"context": "gke_acme_us-east1_prod", "aliases": ["Old East"]},
    "west": {"context": "gke_acme_us-west1_prod"},
    "shop": {"context": "arn:aws:eks:eu-west-1:123:cluster/shop-eu"},
    "staging": {},
}


@pytest.mark.parametrize(
    ("name", "matched"),
    [
        ("EAST", "east"),
        ("old east", "east"),
        ("acme/us-west1/prod", "west"),
        ("us-west1/prod", "west"),
        ("projects/acme/locations/us-east1/clusters/prod", "east"),
        ("shop-eu", "shop"),
        ("acme/us-east1/staging", "staging"),
        ("other/us-east1/prod", None),
        ("north", None),
    ],
)
def test_cluster_names(name, matched):
    assert match_cluster(name, Config(version=1, clusters=CLUSTERS)) == matched


def test_an_ambiguous_name_is_an_error():
    with pytest.raises(BadInput, match="could be east or west"):
        match_cluster("prod", Config(version=1, clusters=CLUSTERS))
