"""Judging an arena by all its tracks, since one may fit a wrong arena by chance."""

from collections import defaultdict
from dataclasses import replace

from kamin.tracks.arena import Arena
from kamin.tracks.track import WALL_SLACK, Track

ENOUGH_TRACKS = 5
ENOUGH_SAMPLES = 2000  # for some animal to have come near the wall


def with_arenas_judged(tracks: list[Track], notes: list[str]) -> list[Track]:
    """The tracks, each with a problem if its arena is wrong. Adds advice to `notes`."""
    swum: dict[Arena, list[Track]] = defaultdict(list)
    for track in tracks:
        if len(track.time):
            swum[track.arena].append(track)
    problems = {arena: _problem(arena, own) for arena, own in swum.items()}
    tracks = [
        replace(track, problem=problems[track.arena])
        if not track.problem and problems[track.arena]
        else track
        for track in tracks
    ]
    if any(track.problem and len(track.time) for track in tracks):
        notes.append(
            "Check that the arena is in the tracks' own coordinates, with radii and not "
            "diameters. If the lens distorts the pool, give a calibration."
        )
    return tracks


def _problem(arena: Arena, tracks: list[Track]) -> str:
    misfits = sum(bool(track.problem) for track in tracks)
    if misfits >= ENOUGH_TRACKS and misfits > len(tracks) / 4:
        return "many tracks in this arena do not fit it"
    samples = sum(len(track.time) for track in tracks)
    if len(tracks) < ENOUGH_TRACKS or samples < ENOUGH_SAMPLES:
        return ""
    middle = WALL_SLACK * arena.radius / 2  # all there is, if a diameter was taken for the radius
    if all((abs(track.position) > middle).mean() < 0.01 for track in tracks):
        return "no track in this arena leaves the middle of the pool"
    return ""
