"""artifacts/evaluation: the files, and the part of them that is not in metrics.json."""

from typing import Literal

from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.scoring.accuracy import Tally
from shrike_avqa.pipeline.scoring.sheets import accuracy_sheet
from shrike_avqa.pipeline.terminal import Sheet, counted
from shrike_avqa.record import Record

DETAILS_FILE = "details.json"


class SplitDetails(Record):
    """The counts behind one split's figures."""

    groups: dict[str, Tally]
    question_only: dict[str, Tally]
    unanswered: int  # questions about videos that are missing or were rejected
    videos: int
    videos_seen_in_training: int

    def sheet(self, split: str, generated: bool) -> Sheet:
        """The split's results, beside the question-only figure."""
        note = f"Videos seen in training: {self.videos_seen_in_training:,} of {self.videos:,}."
        if self.unanswered:
            note += f" Counted as wrong: {counted(self.unanswered, 'question')} without a video."
        baseline = {name: tally.accuracy for name, tally in self.question_only.items()}
        title = f"Accuracy (%) on {split}" + (", on generated videos" if generated else "")
        return accuracy_sheet(title, self.groups, {"Question only": baseline}, note)


class Details(Record):
    """Every evaluated split, and the models that made the results."""

    format_version: Literal[1] = 1
    models: dict[str, str]
    generated: bool  # The questions are the demo generator's.
    splits: dict[str, SplitDetails]

    def show(self, monitor: Monitor) -> None:
        """A table for each test set, or with none for the validation set."""
        for name in [name for name in self.splits if name != "val"] or self.splits:
            monitor.table(self.splits[name].sheet(name, self.generated))
        monitor.say("Made with " + "; ".join(f"{job}: {name}" for job, name in self.models.items()))
