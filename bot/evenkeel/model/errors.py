"""The three ways in which a run ends early. Anything else that is raised is a bug."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches


class EvenkeelError(Exception):
    """An error whose message is fit to show to a user."""


class BadInput(EvenkeelError):
    """A file, name or flag is wrong. The message names the file and the place. Exit code 2."""


class OutsideFailure(EvenkeelError):
    """Something that evenkeel relies on failed: git, kustomize, a forge, the disk. Exit code 1."""


class Refusal(EvenkeelError):
    """An edit cannot be made or proved. It becomes a red result, with the message as its reason."""


def nearest(wrong: str, valid: Iterable[str]) -> str:
    """A sentence to append to an error about a name; empty when there is nothing to offer."""
    by_folded = {name.casefold(): name for name in valid}
    typed = wrong.casefold()[:300]
    if close := get_close_matches(typed, by_folded, n=5, cutoff=0.5):
        # Counting shared letters in any order as well sees through two that were swapped.
        matchers = {name: SequenceMatcher(None, name, typed) for name in close}
        best = max(close, key=lambda name: matchers[name].ratio() + matchers[name].quick_ratio())
        return f" Did you mean {by_folded[best]!r}?"
    names = sorted(by_folded.values())
    more = ", …" if len(names) > 8 else ""
    return f" Known: {', '.join(names[:8])}{more}." if names else ""
