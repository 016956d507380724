"""Every rule that `crossbar train` offers. Its options and help come from the rule itself."""

from collections.abc import Callable

from crossbar.learning.associators import olam
from crossbar.learning.memories import bam, hopfield, little
from crossbar.networks.network import Network

RULES: tuple[Callable[..., Network], ...] = (hopfield, little, bam, olam)
