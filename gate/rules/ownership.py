"""Which of a history's pasts are a suite's: those of its name in any letter case, and those of its subject."""

from collections.abc import Collection, Iterable, Mapping

from gate.model.subject import Subject
from gate.rules.history import History, Past
from gate.rules.names import casefolded

Owners = Mapping[str, Subject]
"""The suites of a step, by name."""


def past_of(name: str, owners: Owners, history: History) -> Past:
    """Empty if the history has nothing on the suite."""
    merged = Past(name=name, subject=owners[name].digest)
    for past in history:
        if name in owners_of(past, owners):
            merged = merged.merge(past)
    return merged


def owners_of(past: Past, owners: Owners) -> list[str]:
    """The subject comes first, so that two suites can swap their names."""
    by_subject = [name for name, subject in owners.items() if subject.digest == past.subject]
    by_name = [name for name in owners if casefolded(name) == casefolded(past.name)]
    by_title = [name for name, subject in owners.items() if subject.title == past.name]
    return by_subject or by_name or by_title


def lacking(owners: Owners, pasts: Iterable[Past]) -> set[str]:
    """The suites that have no past yet."""
    return owners.keys() - {name for past in pasts for name in owners_of(past, owners)}


def surely_owned(past: Past, owners: Owners, wanted: Collection[str]) -> bool:
    """For a past in another step's history, where a suite of the same name may test something else.

    Format 1 has no subjects, so there a name must do, but only for a suite that has no past yet.
    """
    if past.subject is None:
        return any(name in wanted for name in owners_of(past, owners))
    return any(subject.digest == past.subject for subject in owners.values())
