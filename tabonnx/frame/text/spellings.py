"""Which texts give a label once they are stripped or their case is changed.

With that, a lookup or comparison of the result is a regular expression on the original text, and
the result itself, which no standard operator can make, is not needed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from tabonnx.frame.text.basics import any_of, fits, is_gap
from tabonnx.frame.text.charsets import Charset
from tabonnx.graph import Value
from tabonnx.schema import MISSING_TEXT

# One character from a set or, if the flag is set, any number of them.
Atoms = list[tuple[Charset, bool]]
Undo = Callable[[Atoms], Atoms | None]  # None, where no list of atoms says it

_MOST_CHARACTERS = 4000


@dataclass(frozen=True, eq=False)
class Spelling:
    source: Value
    undos: tuple[Undo, ...]

    def __call__(self, labels: Sequence[str]) -> Value | None:
        if list(labels) == [MISSING_TEXT]:
            return is_gap(self.source)
        if sum(map(len, labels)) > _MOST_CHARACTERS:
            return None
        patterns = []
        for label in labels:
            atoms: Atoms = [(Charset.of(character), False) for character in label]
            for undo in () if label == MISSING_TEXT else self.undos:
                if (earlier := undo(atoms)) is None:
                    return None
                atoms = earlier
            patterns.append("".join(f"{charset}{'*' * many}" for charset, many in atoms))
        return fits(self.source, any_of(patterns))


def derived(result: Value, text: Value, undo: Undo = lambda atoms: None) -> Value:
    """`result`, known to come from `text`, to keep its gaps and to make no others."""
    before = text.spelling if isinstance(text.spelling, Spelling) else Spelling(text, ())
    result.spelling = Spelling(before.source, (undo, *before.undos))
    return result


def unstrip(charset: Charset, left: bool, right: bool) -> Undo:
    def undo(atoms: Atoms) -> Atoms | None:
        atoms = list(atoms)
        for side in [0] * left + [-1] * right if atoms else []:
            if atoms[side][1]:
                return None
            atoms[side] = atoms[side][0] - charset, False
        return [(charset, True)] * left + atoms + [(charset, True)] * right

    return undo


def unmap(first: Mapping[str, str], later: Mapping[str, str], unsure: Sequence[str]) -> Undo:
    """For tables of the first character and of the others. `unsure` results depend on context."""
    unsure = [*unsure, *{new for t in (first, later) for new in t.values() if len(new) != 1}]
    inverses = [_inverse(first), _inverse(later)]

    def undo(atoms: Atoms) -> Atoms | None:
        if first != later and atoms and atoms[0][1]:
            return None
        if any(_may_hold(atoms, result) for result in unsure):
            return None
        return [(inverses[i > 0](charset), many) for i, (charset, many) in enumerate(atoms)]

    return undo


def _inverse(table: Mapping[str, str]) -> Callable[[Charset], Charset]:
    changed = Charset.of(table)
    sources = defaultdict(list)
    for old, new in table.items():
        sources[new].append(old)
    results = Charset.of(new for new in sources if len(new) == 1)

    @cache
    def inverse(charset: Charset) -> Charset:
        edges = (charset & results).edges
        points = (point for pair in zip(edges[::2], edges[1::2]) for point in range(*pair))
        return (charset - changed) | Charset.of(old for p in points for old in sources[chr(p)])

    return inverse


def _may_hold(atoms: Atoms, part: str) -> bool:
    if any(many and character in charset for charset, many in atoms for character in part):
        return True
    single = [charset for charset, many in atoms if not many]
    return any(
        all(character in charset for character, charset in zip(part, single[i:]))
        for i in range(len(single) - len(part) + 1)
    )
