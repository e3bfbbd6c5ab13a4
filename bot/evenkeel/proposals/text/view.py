"""The one account of a decision: its verdict, the next step, and each fact once, the most urgent first."""

from collections.abc import Iterator, Sequence

from evenkeel.model.decision import Decision, Exclusion, Move
from evenkeel.model.plan import Load
from evenkeel.model.wording import counted, listed, resource_name
from evenkeel.proposals.text.changes import change_sections
from evenkeel.proposals.text.document import Badge, Cell, Section, Share, View, row
from evenkeel.proposals.text.phrases import (
    Form,
    headline,
    is_failover,
    next_step,
    own_status,
    question_lines,
    reds,
    verdict_of,
)

_ANSWERS = {
    True: Badge("✅", "yes", "green"),
    False: Badge("⛔", "no", "red"),
    None: Badge("❓", "unknown", "yellow"),
}
_MAX_UNFOLDED = 6
_MERGES_ITSELF = (
    "Approving the first stage approves this edit too. evenkeel merges it once the stage before is seen "
    "to have worked, if it is still this edit and its checks are green."
)


def view_of(decision: Decision, form: Form, *, brief: bool = False, limit: float | None = None) -> View:
    """`brief` leaves out the evidence. `limit` is `policy.high`, to be marked on the bars."""
    sections = [*_objections(decision)]
    if not brief:
        sections += [*_effect(decision, form, limit), *_evidence(decision)]
    sections += [_proposals(decision, form), Section("The edit", diff=(decision.diff or "").splitlines())]
    return View(
        verdict_of(decision), headline(decision), decision.rationale, _next_step(decision, form), sections
    )


def _next_step(decision: Decision, form: Form) -> str:
    own = own_status(decision)
    is_opening = form == "forge" and decision.decision == "proceed" and bool(decision.headline)
    state = own.state if own else "open" if is_opening else None
    # No answer lifts a red, and an open proposal that this command did not find green invites no approval.
    questions = [] if decision.decision == "blocked" else [each.id for each in decision.open_questions]
    if state == ("held" if decision.decision == "proceed" else "open"):
        state = None
    return next_step(state, questions, form, decision.branch, local=not decision.pr_url)


def _objections(decision: Decision) -> Iterator[Section]:
    yield from _findings("Blocked by", reds(decision))
    stranded = decision.plan.stranded if decision.plan else ()
    reasons = {each.workload: _reason(each) for each in decision.exclusions}
    yield Section("Stays behind", [reasons.get(ref, str(ref)) for ref in stranded])
    questions = [*question_lines(decision.open_questions, advise=decision.plan is not None)]
    yield Section("Questions", questions, folded=decision.decision == "proceed" and not stranded)
    if rules := dict.fromkeys(
        [each.rule for each in decision.reds] + [each.rule for each in decision.questions]
    ):
        yield Section("", [f"In the rules reference: `evenkeel explain {' '.join(rules)}`"])


def _findings(heading: str, texts: Sequence[str]) -> Iterator[Section]:
    """What follows a finding's first line, such as an edit to make by hand, is shown as it is written."""
    yield Section(heading, [each for each in texts if "\n" not in each])
    long = [each.splitlines() for each in texts if "\n" in each]
    for index, (first, *rest) in enumerate(long):
        yield Section(heading if not index and len(long) == len(texts) else "", [first], diff=rest)


def _reason(exclusion: Exclusion) -> str:
    """Without its questions, which have a list of their own."""
    reason = exclusion.reason
    for each in exclusion.questions:
        reason = reason.replace(f"{each.text} (--accept {each.id})", f"See `{each.id}`.")
    return reason if reason.startswith(f"{exclusion.workload} ") else f"{exclusion.workload}: {reason}"


def _effect(decision: Decision, form: Form, limit: float | None) -> Iterator[Section]:
    risks = [each for each in decision.risks if each.rstrip(".") not in decision.rationale]
    yield from _findings("Risks", risks)
    if form == "page" and decision.plan and decision.plan.waves:
        yield load_section("Load, now and after the last wave", decision.plan.loads, limit)
        waves = enumerate(decision.plan.waves, 1)
        moves = [(at, ref, move) for at, wave in waves for move in wave.moves for ref in move.workloads]
        rows = [row(at, ref, move.source, move.target, move.reason) for at, ref, move in moves]
        routes = [(move.source, move.target) for *_, move in moves]
        yield Section("Moves", columns=("Wave", "Workload", "From", "To", "Why"), rows=rows, routes=routes)
    else:
        loads = decision.plan.loads if form == "page" and decision.plan else decision.loads
        end = "the last stage" if decision.later_stages else "merging"
        changed = [each for each in loads if decision.plan or each.after != each.before]
        yield load_section(f"Load, now and after {end}", changed, limit)
        cards = [_move_row(decision, move) for move in decision.moves]
        yield Section("", columns=("Move", "Can the target host it?", "Can the source let go?"), rows=cards)
    yield from _tables(decision)
    yield from change_sections(decision)
    for number, stage in enumerate(decision.later_stages, 2):
        lines = [_MERGES_ITSELF if stage.automatic else "It will wait for a person's approval."]
        yield Section(f"Stage {number}: {stage.title}", lines, diff=stage.diff.splitlines())
    yield Section("Not checked", [*_not_checked(decision)])


def _not_checked(decision: Decision) -> Iterator[str]:
    asked = (each for each in (*decision.questions, *decision.accepted) if each.rule.endswith("-unscanned"))
    said = {cluster for each in asked for cluster in each.clusters}
    if unread := [each for each in decision.unscanned if each not in said]:
        yield f"{listed(unread, 20)} could not be read, so what runs there was not judged."
    if decision.unchecked:
        yield "; ".join(decision.unchecked)


def load_section(heading: str, loads: Sequence[Load], limit: float | None) -> Section:
    """Clusters that change come first, and then the fullest."""
    resources = list(dict.fromkeys(name for load in loads for name in load.before))
    ordered = sorted(
        loads, key=lambda each: (each.after in ({}, each.before), -max(each.before.values(), default=0))
    )
    return Section(
        heading,
        columns=("Cluster", *(f"Reserved {resource_name(each)}" for each in resources)),
        rows=[row(load.cluster, *(share_of(load, each, limit) for each in resources)) for load in ordered],
        folded=len(loads) > _MAX_UNFOLDED,
    )


def share_of(load: Load, resource: str, limit: float | None) -> Share | str:
    if (before := load.before.get(resource)) is None:
        return ""
    return Share(before, load.after.get(resource, before), None if resource == "clusters" else limit)


def _move_row(decision: Decision, move: Move) -> list[Cell]:
    """A card says only what is unusual, and nothing that a red or a question says."""
    host, leave = move.can_host, move.safe_to_evacuate
    asked = (each.text for each in (*decision.questions, *decision.accepted))
    said = {*decision.blockers, *decision.risks, *asked}
    target = "its earlier nodes" if move.source == move.target else move.target
    target = f"its pool {move.pool}" if move.pool else target
    route = f"{move.source} → {target}" + (f", {counted(move.replicas, 'replica')}" if move.replicas else "")
    hosting = [*host.constraints, "" if host.confidence == "high" else f"Confidence: {host.confidence}."]
    leaving = [
        *leave.blockers,
        "It has state." if leave.stateful else "",
        "It has work in flight." if leave.in_flight_work else "",
        "It is lost, so no budget was asked." if is_failover(decision) else "",
    ]
    return row(
        [str(move.workload), route, "" if decision.plan else move.reason, f"`{move.id}`"],
        [_ANSWERS[host.can_host], *(each for each in hosting if each not in said)],
        [_ANSWERS[leave.safe_to_evacuate], *(each for each in leaving if each not in said)],
    )


def _tables(decision: Decision) -> Iterator[Section]:
    hubs = [
        row(each.name, each.source, each.target, ", ".join(each.clusters)) for each in decision.migrations
    ]
    routes = [(each.source, each.target) for each in decision.migrations for _ in each.clusters]
    yield Section("Migrations", columns=("Migration", "From", "To", "Clusters"), rows=hubs, routes=routes)
    resizes = [
        row(
            [str(each.workload), f"{each.container} on {each.cluster}"],
            f"{resource_name(each.resource)} {each.before} → {each.after}"
            + (", and so its limit" if each.limit else ""),
            each.use,
            f"{each.gained:g} {'CPU' if each.resource == 'cpu' else 'GiB'}",
        )
        for each in decision.resizes
    ]
    yield Section("Requests", columns=("Container", "Request", "Use", "Room gained"), rows=resizes)
    fixed: list[list[Cell]] = []
    advised: list[list[Cell]] = []
    for each in decision.findings:
        cause = ": ".join(filter(None, (each.category, each.cause)))
        facts = [cause, each.blast_radius, f"{each.pending} Pending" if each.pending else ""]
        line = row([str(each.subject), f"on {each.cluster}"], facts, each.response)
        (advised if each.action == "recommend" else fixed).append(line)
    # Beside moves, drift that leads to no edit of its own is a side matter.
    is_aside = bool(decision.moves) and all(
        each.action in ("move", "recommend") for each in decision.findings
    )
    yield Section("Drift", columns=("Workload", "Cause", "Fix"), rows=fixed, folded=is_aside)
    columns = ("Workload", "Cause", "What to do")
    yield Section("Recommendations, with no edit", columns=columns, rows=advised, folded=is_aside)


def _evidence(decision: Decision) -> Iterator[Section]:
    by_hand = (each for each in decision.accepted if not each.standing_answer)
    yield Section("Accepted by a person", [*question_lines(by_hand)])
    standing: dict[str, list[str]] = {}
    for each in decision.accepted:
        standing.setdefault(each.standing_answer, []).append(f"  `{each.id}` {each.text}")
    used = [line for answer, lines in standing.items() if answer for line in (answer, *lines)]
    yield Section("Standing answers used", used, folded=len(used) > 2)
    proofs = []
    for proof in decision.proofs:
        proofs += [proof.summary, *(f"  Differs: {each}" for each in proof.differences)]
    yield Section("Proof", proofs, folded=len(decision.proofs) > 1 or len(proofs) > _MAX_UNFOLDED)
    yield Section("Plan", decision.plan.lines if decision.plan else (), folded=True)
    yield Section("Evidence", [*dict.fromkeys([*_facts(decision), *decision.notes])], folded=True)
    stranded = set(decision.plan.stranded if decision.plan else ())
    passed_over = [_reason(each) for each in decision.exclusions if each.workload not in stranded]
    yield Section("Excluded", passed_over, folded=decision.decision == "proceed")


def _facts(decision: Decision) -> Iterator[str]:
    for move in decision.moves:
        host, notes = move.can_host, move.safe_to_evacuate.notes
        yield from host.evidence
        room = host.headroom_after
        if host.can_host is not False and room.cpu_vcpu is not None and room.memory_gib is not None:
            free = f"{room.cpu_vcpu:g} vCPU and {room.memory_gib:g} GiB"
            yield f"{move.workload} leaves {free} free on {move.target}."
        for risk in decision.risks:
            notes = notes.replace(risk, "").strip()
        yield from filter(None, [notes])
    for proof in decision.proofs:
        groups = {
            "Left the source": proof.left,
            "Reached the target": proof.arrived,
            "Stays on the source too": proof.shared,
        }
        yield from (f"{label}: {', '.join(map(str, refs))}" for label, refs in groups.items() if refs)
    for finding in decision.findings:
        yield from (f"{finding.subject.name}: {fact}" for fact in finding.evidence)


def _proposals(decision: Decision, form: Form) -> Section:
    lines = []
    for each in {each.branch: each for each in decision.proposals}.values():
        name = each.url or each.branch if form == "terminal" else f"`{each.branch}`"
        # The detail of a hold repeats the reds and questions that caused it.
        is_held_here = each.branch == decision.branch and (decision.blockers or decision.questions)
        is_said = each.detail in decision.rationale or (each.state == "held" and is_held_here)
        lines += [f"{name}: {each.state}", *([] if is_said else [f"  {each.detail}"])]
        lines += [f"  `{move}` {status}" for move, status in each.moves.items()]
    if form == "terminal" and not lines and decision.pr_url:
        lines.append(decision.pr_url)
    return Section("", lines)
