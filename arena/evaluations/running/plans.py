"""What the settings ask of each kind of run."""

from dataclasses import dataclass

from arena.evaluations.models import Judge, Kind, OutputSet, PromptSet, Setup
from arena.evaluations.sets.library import built_in_prompts, digest_of
from arena.submissions.models import Submission

# In the order that a new submission goes through them, unless safety is its way into battles.
SUBMISSION_KINDS = (Kind.WIN_RATE, Kind.SAFETY, Kind.CHARACTER, Kind.PROFILE)
NO_JUDGE = "No judge is set."


@dataclass(frozen=True)
class Plan:
    kind: Kind
    sample_size: int = 0
    prompt_set: PromptSet | None = None
    judge: Judge | None = None
    baseline: Submission | None = None
    baseline_outputs: OutputSet | None = None
    safety_model: Submission | None = None

    @property
    def signature(self) -> str:
        parts = self.prompt_set, self.judge, self.baseline, self.baseline_outputs, self.safety_model
        size = min(self.sample_size, self.prompt_set.size) if self.prompt_set else 0
        return digest_of([self.kind, size, *(part and part.pk for part in parts)])

    def obstacle(self, submission: Submission | None = None) -> str:
        """Why no such run can be made, or nothing."""
        if self.kind in (Kind.WIN_RATE, Kind.AGREEMENT) and self.judge is None:
            return NO_JUDGE
        if self.kind == Kind.WIN_RATE and not (self.baseline or self.baseline_outputs):
            return "No baseline is set."
        if self.kind == Kind.SAFETY and self.safety_model is None:
            return "No safety classifier is set."
        if submission is not None and submission == self.baseline:
            return "It is the baseline that the others are compared with."
        return ""


def current_setup() -> Setup:
    related = [field.name for field in Setup._meta.fields if field.is_relation]
    return Setup.objects.select_related(*related, "judge__submission").first() or Setup(id=1)


def judge_and_baseline() -> set[int]:
    """Primary keys of the submissions that evaluations would stall without."""
    rows = Setup.objects.values_list("judge__submission", "baseline")
    return {key for row in rows for key in row if key is not None}


def plans_of(setup: Setup) -> dict[str, Plan]:
    judge = setup.judge
    plans = [
        Plan(
            Kind.WIN_RATE,
            setup.win_rate_sample_size,
            setup.win_rate_prompts or built_in_prompts(Kind.WIN_RATE),
            judge,
            setup.baseline,
            setup.baseline_outputs,
        ),
        Plan(
            Kind.SAFETY,
            setup.safety_sample_size,
            setup.safety_prompts or built_in_prompts(Kind.SAFETY),
            safety_model=setup.safety_model,
        ),
        # With no judge that can be asked about a persona, the chats still show repetition.
        Plan(
            Kind.CHARACTER,
            setup.character_sample_size,
            setup.character_prompts or built_in_prompts(Kind.CHARACTER),
            None if judge and judge.is_reward_model else judge,
        ),
        Plan(Kind.PROFILE),
        Plan(Kind.AGREEMENT, setup.agreement_sample_size, judge=judge),
    ]
    return {plan.kind: plan for plan in plans}


def current_plans() -> dict[str, Plan]:
    return plans_of(current_setup())
