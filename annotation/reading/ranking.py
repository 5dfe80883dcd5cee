"""Put players in order of loudness, of playing time, of their entries, or of their places."""

from collections.abc import Sequence

from shrike_avqa.annotation.reading.band import Band, Player
from shrike_avqa.annotation.reading.query import Measure

AS_LONG = 0.9  # of the longer time, from which two play for the same time


def lead(band: Band, measure: Measure, one: Player, other: Player) -> float:
    """From -1 to 1: how plainly `one` is louder, longer, earlier or further left. 0 is a tie."""
    if one is other:
        return 0
    if measure == "left":
        return 1 if band.players.index(one) < band.players.index(other) else -1
    if not (one.playing and other.playing):
        return bool(one.playing) - bool(other.playing)
    if measure == "loud":
        wins, losses = one.louder[other], other.louder[one]
        return (wins - losses) / (wins + losses + 1)
    if measure == "long":
        ours, theirs = len(one.playing), len(other.playing)
        gap = (ours - theirs) / max(ours, theirs)
        return gap if abs(gap) > 1 - AS_LONG else 0
    edge = max if measure == "ending" else min
    gap = band.seconds.index(edge(other.playing)) - band.seconds.index(edge(one.playing))
    return gap / (abs(gap) + 1)


def ranked(
    band: Band, measure: Measure, players: Sequence[Player], rank: int
) -> tuple[list[Player], float]:
    """The player of that rank, then any who tie with them; and the gap to the nearest other."""

    def standing(player: Player) -> tuple[int, float, int]:
        leads = [lead(band, measure, player, other) for other in players]
        return sum((x > 0) - (x < 0) for x in leads), sum(leads), len(player.playing)

    order = sorted(players, key=standing, reverse=True)
    chosen = order[rank]
    gaps = {
        other: abs(lead(band, measure, chosen, other)) for other in order if other is not chosen
    }
    tied = [other for other, gap in gaps.items() if not gap]
    return [chosen, *tied], min(gaps.values(), default=1)
