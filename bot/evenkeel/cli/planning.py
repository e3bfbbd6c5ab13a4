"""`plan`, `propose` and `rehearse`. The first two share their flags, so a plan previews the proposal."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from evenkeel.cli.options import CommonFlags, Names, flag, with_common_flags
from evenkeel.cli.output import print_result
from evenkeel.model.config.planning import Objective
from evenkeel.model.decision import EXIT_CODES, Decision
from evenkeel.model.errors import BadInput
from evenkeel.model.plan import PlanRequest


def _command(description: str, *, writes: bool) -> Callable[..., None]:
    def command(
        flags: CommonFlags,
        reports: Annotated[
            list[Path] | None, flag("--report FILE", "A capacity, leeway or KRR report. Repeatable.")
        ] = None,
        objective: Annotated[
            Objective | None, flag("--objective", "What to achieve. Left out, relieve.", case_sensitive=False)
        ] = None,
        cluster: Annotated[
            Names,
            flag("--cluster NAME", "The cluster to relieve, empty or restore, or the lost one. Repeatable."),
        ] = None,
        pool: Annotated[
            Names, flag("--pool POOL", "Plan over this node pool of the cluster, or glob. Repeatable.")
        ] = None,
        to: Annotated[Names, flag("--to CLUSTER", "Move only to this cluster. Repeatable.")] = None,
        region: Annotated[
            Names,
            flag("--region NAME", "Touch only clusters with this `region` label, at either end. Repeatable."),
        ] = None,
        selector: Annotated[
            str, flag("--selector S", "Touch only clusters with these labels: `env=prod,tier!=gold`.")
        ] = "",
        namespace: Annotated[
            Names, flag("--namespace NS", "Move only from this namespace or glob. Repeatable.")
        ] = None,
        policy: Annotated[
            str | None, flag("--policy NAME", "Do what this unattended policy would do now.")
        ] = None,
    ) -> Decision:
        if policy is not None and (objective or cluster or pool or to or region or selector or namespace):
            raise BadInput(
                "--policy sets the objective, the clusters and the scope. Leave out the flags for those."
            )
        scope = {"regions": _sorted(region), "selector": selector, "namespaces": _sorted(namespace)}
        places = {"clusters": _sorted(cluster), "pools": _sorted(pool), "targets": _sorted(to)}
        request = flags.request(PlanRequest, objective=objective or "relieve", scope=scope, **places)
        return flags.submit(request) if writes else flags.preview(request)

    command.__doc__ = description
    return with_common_flags(command, html=not writes)


def _sorted(names: Names) -> list[str]:
    """The same names in any order ask for the same proposal."""
    return sorted(set(names or ()))


plan = _command(
    """Show what would be proposed. Writes nothing.

    The same repo, cluster state and history give the same plan. `--policy` sets the objective, the clusters
    and the scope, and excludes the flags for those. `--output html` gives one page that fetches nothing,
    with tables that sort and filter.
    """,
    writes=False,
)
propose = _command(
    """Plan, then open or update one pull request.

    It takes the flags of `plan`, and proposes the plan's first wave.
    """,
    writes=True,
)


@partial(with_common_flags, html=True)
def rehearse(
    flags: CommonFlags,
    cluster: Annotated[
        Names, flag("--cluster NAME", "Lose this cluster. Repeatable. Left out, each in turn.")
    ] = None,
    zone: Annotated[Names, flag("--zone ZONE", "Lose this zone. Repeatable.")] = None,
) -> None:
    """Say whether the fleet would survive the loss of a cluster or a zone. Writes nothing.

    It takes each loss alone, and exits with 3 if any is not survived. What is not known does not survive: a
    workload whose failover needs an answer is stranded until `--accept` or a standing answer gives one.
    """
    from evenkeel.proposals import lifecycle
    from evenkeel.proposals.text.page import draw
    from evenkeel.proposals.text.rehearsal import rehearsal_document, rehearsal_lines

    found = lifecycle.rehearse(flags.context(), cluster or (), zone or (), accepted=flags.accepted)
    if flags.output == "html":
        print(draw(rehearsal_document(found, flags.workspace().config.policy.high)), end="")
    else:
        print_result(found, rehearsal_lines(found), flags.output)
    raise typer.Exit(0 if found.survives else EXIT_CODES["blocked"])
