"""The links in a user's files, read once, with a fingerprint of each draw."""

import dataclasses
import functools
import hashlib
import math
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ris_jax.fields import InputError
from ris_jax.scenarios.downlink.draws import MAX_ENTRIES, check_draw_size
from ris_jax.scenarios.downlink.methods import long_axes
from ris_jax.scenarios.files.layout import (
    OWN_AXES,
    SCAN_VALUES,
    Layout,
    Link,
    agreed_sizes,
    has_routes,
    parse_layout,
    read_link,
)
from ris_jax.scenarios.files.readers import Data, Found, open_data, require_file
from ris_jax.scenarios.files.variables import NUMBERS

FIELD = "scenario.path"
HOPS = ("bs_ris", "ris_user")


@dataclasses.dataclass(frozen=True)
class Contents:
    """What the files hold."""

    links: dict[str, Link]
    """The fields of `Channels` or of `Cascade`. Those that the files lack are zero."""
    present: tuple[str, ...]
    sizes: dict[str, int]
    names: tuple[str, ...]
    """Of the files' variables."""
    unused: tuple[str, ...]
    """Those among them that would fit as a direct link, where there is none."""

    @functools.cached_property
    def marks(self) -> np.ndarray:
        """``[links + 1, draws]``: a hash of each link of each draw, and last of the whole draw.

        It is of the values in working precision, so no name, format or axis order changes it.
        """
        draws = self.sizes["draws"]
        each = [np.broadcast_to(_hashes(self.links[name].values), draws) for name in self.present]
        return np.stack([*each, np.sum(each, 0, np.uint64)])

    @property
    def digest(self) -> str:
        """Of all draws, in their order."""
        return hashlib.sha256(self.marks.tobytes()).hexdigest()[:16]

    def telling_marks(self, rows: np.ndarray) -> np.ndarray:
        """The marks that identify these draws: not those of a link that draws share."""
        *links, whole = self.marks
        distinct = [marks for marks in links if len(np.unique(marks)) == len(marks)]
        return np.unique([marks[rows] for marks in (*distinct, whole)])


# Copies of a scenario share one reading of the files for as long as any of them lives.
_READ: weakref.WeakValueDictionary[object, Contents] = weakref.WeakValueDictionary()


def read_contents(paths: Sequence[Path], texts: Mapping[str, str | None]) -> Contents:
    """`texts` has each link's ``variable:axes``. A link under its own name may be absent."""
    for path in paths:
        require_file(FIELD, path)
    stamps = ((one.st_ino, one.st_ctime_ns, one.st_size) for one in map(Path.stat, paths))
    identity = (*paths, *stamps, *texts.values())
    if (known := _READ.get(identity)) is None:
        with open_data(FIELD, paths) as data:
            known = _READ[identity] = _read(data, texts)
    return known


def _read(data: Data, texts: Mapping[str, str | None]) -> Contents:
    routes = has_routes(data, named := _wanted(data, texts))
    layouts = {link: parse_layout(data, link, text, routes) for link, text in named.items()}
    sizes = agreed_sizes(layouts)
    surfaces, elements, antennas, users = (sizes[name] for name in list(sizes)[1:5])
    check_draw_size(surfaces, elements, antennas, users)
    if "cascaded" in layouts and surfaces * elements * antennas * users > MAX_ENTRIES:
        raise InputError(f"scenario.cascaded is past the limit of {MAX_ENTRIES:,} values a draw")
    links = {link: read_link(link, layout) for link, layout in layouts.items()}
    absent: dict[str, tuple[int, ...]] = {"direct": (1, 1, users, antennas)}
    if "cascaded" not in links:
        absent |= {"bs_ris": (1, 1, 1, 1, antennas), "ris_user": (1, 1, 1, users, 1)}
    links = {link: Link(np.zeros(shape), False) for link, shape in absent.items()} | links
    wanted = sorted(long_axes((sizes["draws"], sizes["frames"], users, antennas)))
    unused = [
        one.name
        for one in ([] if "direct" in layouts else _unused(data, layouts))
        if sorted(long_axes(one.variable.shape)) == wanted
    ]
    present = tuple(link for link in OWN_AXES if link in layouts)
    return Contents(links, present, sizes, tuple(data.names()), tuple(unused))


def _wanted(data: Data, texts: Mapping[str, str | None]) -> dict[str, str]:
    """The links to read: a direct one, a path through the surface, or both."""
    named = {link: text for link, text in texts.items() if text is not None}
    absent = {link for link, text in named.items() if text == link and not data.matches(link)}
    held = {link: text for link, text in named.items() if link not in absent}
    hops = [link for link in HOPS if link in held]
    if "cascaded" in held and hops:
        chosen = [link for link in ("cascaded", *hops) if held[link] != link]
        if "cascaded" in chosen and len(chosen) > 1:
            raise InputError("give scenario.cascaded, or scenario.bs_ris and ris_user, not both")
        unread = HOPS if "cascaded" in chosen else ("cascaded",)
        return {link: text for link, text in held.items() if link not in unread}
    if "cascaded" in held:
        return held
    if len(hops) == 1 and set(HOPS) - set(named):
        raise InputError("a surface needs both scenario.bs_ris and scenario.ris_user, or neither")
    if not hops and "direct" in held:
        direct = {"direct": parse_layout(data, "direct", held["direct"], has_routes(data, held))}
        arrays = [one for one in _unused(data, direct) if math.prod(one.variable.shape) > 1]
        # Other arrays may be the hops under other names, so their absence must then be stated.
        if not arrays or not set(HOPS) & set(named):
            return held
        raise InputError(
            f"{data} has no bs_ris or ris_user, but has {', '.join(one.name for one in arrays)}; "
            "name the hops as VARIABLE:AXES, or give scenario.bs_ris=null scenario.ris_user=null"
        )
    wanted = {link: named[link] for link in HOPS if link in named} | held
    if not wanted:
        raise InputError(f"no link of {data} is named; give scenario.direct=VARIABLE:AXES")
    return wanted


def _unused(data: Data, layouts: Mapping[str, Layout]) -> list[Found]:
    used = [layout.found for layout in layouts.values()]
    taken = {(one.file.path, one.name.removeprefix(f"{one.file.path.stem}.")) for one in used}
    return [
        one
        for name in data.names([one.name for one in used])
        for one in data.matches(name)
        if one.variable.kind == NUMBERS and (one.file.path, name) not in taken
    ]


def _hashes(values: np.ndarray) -> np.ndarray:
    hashes, stride = np.empty(len(values), np.uint64), max(SCAN_VALUES // values[0].size, 1)
    for start in range(0, len(values), stride):
        block = values[start : start + stride].astype(np.complex64, order="C")
        block += 0  # This makes the two signs of zero one.
        digests = b"".join(hashlib.sha256(draw).digest()[:8] for draw in block)
        hashes[start : start + stride] = np.frombuffer(digests, "<u8")
    return hashes
