"""Decide which Dask worker fills which seat."""

from collections import Counter
from collections.abc import Mapping

from shrike_avqa.pipeline.orchestration.seats import Offer, Seat


def deal_seats(offers: Mapping[str, Offer], taken: Mapping[Seat, str]) -> dict[Seat, str]:
    """The free seats, each with a Dask worker's address, dealt in turn while threads last."""
    dealt: dict[Seat, str] = {}
    load = Counter(taken.values())
    for turn in range(max((offer.threads for offer in offers.values()), default=0)):
        for address, offer in offers.items():
            if load[address] <= turn < offer.threads:
                free = (seat for seat in offer.seats if seat not in taken and seat not in dealt)
                if seat := next(free, None):
                    dealt[seat] = address
                    load[address] += 1
    return dealt


def cores_for(seat: Seat, address: str, offers: Mapping[str, Offer]) -> int:
    """The seat's share of its machine's cores."""
    neighbours = {s for offer in offers.values() for s in offer.seats if s.machine == seat.machine}
    return max(1, offers[address].cores // len(neighbours))
