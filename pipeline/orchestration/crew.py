"""The Dask workers that a stage has at work: checked as they join, and dropped as they leave."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple
from uuid import uuid4

from distributed import Client
from prefect_dask.client import PrefectDaskClient

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.orchestration.seating import cores_for, deal_seats
from shrike_avqa.pipeline.orchestration.seats import Lease, Offer, Seat, make_offer, vacate
from shrike_avqa.pipeline.terminal import counted
from shrike_avqa.pipeline.work.step import Job

CONNECT_SECONDS = 15
POLL_SECONDS = 1.0
INSTALL = "Install the same shrike-avqa[dask] for the Dask scheduler and every Dask worker."


class Place(NamedTuple):
    """A filled seat."""

    address: str
    lease: Lease


class Crew:
    """After `muster`, `places` holds at least one seat, each filled by a live Dask worker."""

    def __init__(
        self,
        client: Client,
        job: Job,
        shared: Sequence[Path],
        say: Callable[[str], None],
    ) -> None:
        self.client, self.job, self._shared, self._say = client, job, shared, say
        self.places: dict[Seat, Place] = {}
        self._offers: dict[str, Offer] = {}
        self._held: list[object] = []  # Dask drops a lease's value when its future is collected.

    def muster(self) -> None:
        """Catch up with the cluster. Raises if its scheduler is lost or a worker is unfit."""
        self._refresh()
        if not self.places:
            self._say(f"Waiting for a Dask worker to join {self.job.step.run.cluster}.")
        while not self.places:
            time.sleep(POLL_SECONDS)
            self._refresh()

    def dismiss(self) -> None:
        """Free the GPUs now, for the next stage. Failing that, the leases run out."""
        keys = [place.lease.key for place in self.places.values()]
        if keys and self.client.status == "running":
            with suppress(OSError):
                self.client.run(vacate, keys, on_error="ignore")

    def _refresh(self) -> None:
        present = self._present()
        for address in self._offers.keys() - present:
            self._say(f"The Dask worker {address} is gone. Others take over its work.")
            del self._offers[address]
        self.places = {seat: p for seat, p in self.places.items() if p.address in present}
        if joined := sorted(present - self._offers.keys()):
            self._examine(joined)
        dealt = deal_seats(self._offers, {seat: p.address for seat, p in self.places.items()})
        for seat, address in dealt.items():
            lease = Lease(f"seat-{uuid4().hex}", seat.gpu, cores_for(seat, address, self._offers))
            with suppress(OSError, KeyError):  # It has just left, as the next look will show.
                self._held.append(self.client.scatter({lease.key: 0}, [address], timeout=2))
                self.places[seat] = Place(address, lease)
        if dealt:
            hosts = counted(len({p.address for p in self.places.values()}), "Dask worker")
            self._say(f"{self.job.step.name}: {counted(len(self.places), 'seat')} on {hosts}")

    def _present(self) -> set[str]:
        if self.client.status == "running":
            with suppress(OSError):
                return set(self.client.nthreads())
        raise InputError(
            f"The Dask scheduler at {self.job.step.run.cluster} is gone. Start it, and run again. "
            "Finished videos are kept."
        )

    def _examine(self, addresses: list[str]) -> None:
        replies = self.client.run(
            make_offer, self.job.step, self._shared, workers=addresses, on_error="return"
        )
        for address, offer in replies.items():
            worker = f"The Dask worker {address}"
            if isinstance(offer, Exception):
                if address not in self._present():
                    continue
                raise InputError(f"{worker} cannot run this stage ({offer!r}). {INSTALL}")
            if offer.version != version("shrike-avqa"):
                raise InputError(f"{worker} has shrike-avqa {offer.version}. {INSTALL}")
            if offer.unseen:
                raise InputError(
                    f"{worker} cannot see this machine's {offer.unseen[0].parent}. The workspace, "
                    "the videos and the work cache (SHRIKE_CACHE) must be shared, at the same "
                    "paths on every machine."
                )
            self._offers[address] = offer


@contextmanager
def hired_crew(job: Job, sample: Path, say: Callable[[str], None]) -> Iterator[Crew]:
    """The mustered crew of `run.cluster`, who all see the `sample` input, the cache and folder."""
    address = job.step.run.cluster
    # The client logs tracebacks of its own when it loses the scheduler.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    connect: type[Client] = PrefectDaskClient  # It also takes Prefect's tasks.
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "or correct run.cluster, or set it to null."
        ) from None
    # New files, since another machine may have a folder of its own at the same path.
    with (
        client,
        client.as_current(),
        NamedTemporaryFile(prefix=".shared-", dir=job.cache.root) as in_cache,
        NamedTemporaryFile(prefix=".shared-", dir=job.folder / ".shrike") as in_workspace,
    ):
        try:  # The scheduler unpickles each task.
            client.run_on_scheduler(version, "shrike-avqa")
        except ImportError:
            raise InputError(f"The Dask scheduler lacks shrike-avqa. {INSTALL}") from None
        crew = Crew(client, job, [Path(in_cache.name), Path(in_workspace.name), sample], say)
        try:
            crew.muster()
            yield crew
        finally:
            crew.dismiss()
