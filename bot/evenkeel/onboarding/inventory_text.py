"""An inventory as plain text, and as a page."""

import re
from collections.abc import Iterator

from evenkeel.model.wording import counted, listed, sized
from evenkeel.onboarding.inventory import ClusterInventory, Inventory, InventoryWorkload
from evenkeel.proposals.text.page import Content, bar, bullets, number, page, section, table

_TITLES = ("Cluster", "Workload", "Version", "Size", "State", "Declared in")
_MARK = "*"
_LEGEND = f"{_MARK} marks where the clusters differ."


def inventory_lines(inventory: Inventory) -> Iterator[str]:
    for cluster in inventory.clusters:
        yield f"{cluster.name}: {summary(cluster)}"
        yield from (f"  Not read: {each.source}: {each.reason}" for each in cluster.unread)
    if rows := _rows(inventory):
        rows.insert(0, tuple(map(str.upper, _TITLES)))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield ""
        yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if any(row.varies for cluster in inventory.clusters for row in cluster.workloads):
        yield from ("", _LEGEND)
    if inventory.unassigned:
        yield from ("", f"For clusters that the config does not name: {listed(inventory.unassigned)}.")


def inventory_page(inventory: Inventory) -> str:
    clusters = inventory.clusters
    unread = ((cluster.name, each.source, each.reason) for cluster in clusters for each in cluster.unread)
    return page(
        f"Inventory of {counted(len(clusters), 'cluster')}",
        f"Coverage is the share of running pods whose workload the repo declares. {_LEGEND}",
        section(
            "Clusters",
            table(("Cluster", "Declared", "Only running", "Not read", "Coverage"), map(_overview, clusters)),
        ),
        section("Not read", table(("Cluster", "Source", "Why"), unread)),
        section("Workloads", table(_TITLES, _rows(inventory))),
        section("For clusters that the config does not name", bullets(inventory.unassigned)),
    )


def _overview(cluster: ClusterInventory) -> tuple[Content, ...]:
    declared, share = sum(each.declared_in is not None for each in cluster.counted_once), cluster.coverage
    return (
        cluster.name,
        number(declared),
        number(None if share is None else len(cluster.counted_once) - declared),
        number(len(cluster.unread)),
        f"unknown: {cluster.unscanned}" if share is None else bar(share, f"{share:g}%"),
    )


def summary(cluster: ClusterInventory) -> str:
    declared = counted(sum(each.declared_in is not None for each in cluster.counted_once), "workload")
    unread = f" {counted(len(cluster.unread), 'source')} could not be read." if cluster.unread else ""
    if cluster.coverage is None:
        why = str(cluster.unscanned).rstrip(".")
        return f"the repo declares {declared}.{unread} What runs is unknown: {why}."
    return f"the repo declares {declared}, with {cluster.coverage:g}% of the running pods.{unread}"


def _rows(inventory: Inventory) -> list[tuple[str, ...]]:
    """The copies of a workload are next to each other, to be compared."""
    rows = [(cluster.name, row) for cluster in inventory.clusters for row in cluster.workloads]
    return [(cluster, *_cells(row)) for cluster, row in sorted(rows, key=lambda each: each[1].key)]


def _cells(row: InventoryWorkload) -> tuple[str, ...]:
    # Twelve digits of a digest are enough to tell two apart.
    version = re.sub(r"(sha256:\w{12})\w+", r"\1", ", ".join(row.version))
    replicas = " to ".join(str(each) for each in (row.replicas, row.max_replicas) if each is not None)
    size = " x ".join(filter(None, (replicas, sized(row.requests) if row.requests else "")))
    state = "unknown" if row.running is None else "no pods" if row.running else "not running"
    if row.pods:
        state = f"{row.ready} of {row.pods} ready"
    place = f"the chart of {row.release}" if row.release else row.file or row.declared_in
    return (
        "/".join(filter(None, (row.namespace, row.kind, row.name))),
        (version or "-") + f" {_MARK}" * ("version" in row.varies),
        (size or "-") + f" {_MARK}" * ("size" in row.varies),
        f"{state}; differs in {', '.join(row.differs)}" if row.differs else state,
        place or "(not in the repo)",
    )
