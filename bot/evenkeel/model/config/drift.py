"""The `drift` section."""

from fnmatch import fnmatchcase
from typing import Literal

from evenkeel.model.base import Frozen
from evenkeel.model.objects import Ref


class DriftSettings(Frozen):
    without_report: Literal["edit", "recommend", "skip"] = "edit"
    """What a plan does about zone skew that it sees in cluster state, where no leeway report is given."""
    ignore: tuple[str, ...] = ("kube-*/*",)
    """`NAMESPACE/NAME` patterns. These get no edit, and are listed only where a report names them."""

    match_label_keys: bool = False
    """Whether lifting a zone pin also makes the spread constraint count only the pods of one revision."""

    def ignores(self, workload: Ref) -> bool:
        return any(fnmatchcase(f"{workload.namespace}/{workload.name}", each) for each in self.ignore)
