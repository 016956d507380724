"""What came of learning on a chip, beside the ideal rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crossbar.chips.chip import Chip
from crossbar.networks.network import Network
from crossbar.training.reading import ReadingCost
from crossbar.training.updates import Updates


@dataclass(frozen=True)
class LearningCurve:
    """One run of a rule.

    Attributes:
        errors: the rule's own measure after each epoch; none for a memory.
        accuracies: by the epochs that had been run; or, for a memory, by the patterns that had been
            stored, the share of those that it held. There are none without targets.
    """

    errors: tuple[float, ...]
    accuracies: Mapping[int, float]

    @property
    def accuracy(self) -> float | None:
        """The last one."""
        return self.accuracies[max(self.accuracies)] if self.accuracies else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "errors": list(self.errors),
            "checkpoints": list(self.accuracies),
            "accuracies": list(self.accuracies.values()),
            "accuracy": self.accuracy,
        }


@dataclass(frozen=True, eq=False, repr=False)
class OnChipTraining:
    """The result of `train_on_chip`.

    Attributes:
        chip: as it has learnt. Its `writing` is the cost of the pulses.
        ideal: the network that the rule learnt exactly, with any scaling step that the chip has.
        weight_ranges: by layer, the weight that half the conductance range stands for.
        reading: the cost of the reads that the rule made, without those that measured accuracy.
        is_tested: the accuracy is that on test examples, and not on those it learnt from.
        findings: the `notes` on how the learning went, which name no setting.
    """

    chip: Chip
    ideal: Network
    ideal_curve: LearningCurve
    chip_curve: LearningCurve
    updates: Updates
    engine: str
    weight_ranges: Mapping[str, float]
    reading: ReadingCost
    is_tested: bool
    notes: tuple[str, ...]
    findings: tuple[str, ...]

    def __repr__(self) -> str:
        assert self.chip.network.training
        return f"<OnChipTraining: {self.chip.network.training.summary}>"

    def to_dict(self) -> dict[str, Any]:
        """What `crossbar train --on-chip --json` prints."""
        assert self.chip.writing
        return {
            "engine": self.engine,
            "update": self.updates.method,
            "ideal": self.ideal_curve.to_dict(),
            "chip": self.chip_curve.to_dict(),
            "weight_ranges": dict(self.weight_ranges),
            "writing": self.chip.writing.to_dict(),
            "reading": self.reading._asdict(),
            "notes": list(self.notes),
            "seed": self.chip.seed,
            "hardware": self.chip.hardware.to_dict(),
        }
