"""What each kind of run does with an item, and how it sums the items up."""

from arena.evaluations.measures.agreement import Agreement
from arena.evaluations.measures.base import Measure
from arena.evaluations.measures.character import Character
from arena.evaluations.measures.profile import Profile
from arena.evaluations.measures.safety import Safety
from arena.evaluations.measures.win_rate import WinRate
from arena.evaluations.models import Kind

MEASURES: dict[str, Measure] = {
    Kind.WIN_RATE: WinRate(),
    Kind.SAFETY: Safety(),
    Kind.CHARACTER: Character(),
    Kind.PROFILE: Profile(),
    Kind.AGREEMENT: Agreement(),
}
