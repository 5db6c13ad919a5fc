"""Votes and operators' actions in any order, through the real services."""

import contextlib
import itertools
from datetime import timedelta
from unittest import mock

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from arena.battles.voting.exclusions import ban_voter, clear_voter, unban_voter
from arena.core.errors import Conflict
from arena.core.policy import current_policy, update_policy
from arena.leaderboard.compute.recompute import recompute_ratings
from arena.leaderboard.retirement import review
from arena.submissions.availability import battle_ready
from arena.submissions.lifecycle import actions, transitions
from arena.submissions.models import Status, Submission
from tests.arena.battles.factories import make_voter
from tests.arena.leaderboard.factories import play
from tests.arena.submissions.factories import make_submission

NUM_MODELS = 5
MODELS = st.integers(0, NUM_MODELS - 1)
ACTIONS = st.tuples(st.sampled_from([*actions.ACTIONS, "fail", "recover"]), MODELS)
POLICIES = st.fixed_dictionaries(
    {},
    optional={
        "auto_retire": st.sampled_from([True, True, False]),
        "dry_run": st.sampled_from([False, False, True]),
        "keep_best": st.integers(2, 4),
        "confidence": st.sampled_from([0.5, 0.95]),
        "min_battles": st.sampled_from([1, 30]),
        "battle_budget": st.sampled_from([None, 1, 40]),
    },
)


class Arena(RuleBasedStateMachine):
    retirements = 0

    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.models = [make_submission(f"model{number}") for number in range(NUM_MODELS)]
        self.voters = [make_voter() for _ in range(3)]
        update_policy({"keep_best": 2, "min_battles": 1, "min_voters": 1}, actor=None)

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    @initialize(order=st.permutations(range(NUM_MODELS)))
    def play_a_ladder(self, order):
        """Starts with evidence enough that the policy has something to do."""
        for better, worse in itertools.pairwise(order):
            self.vote(better, worse, 27, 3)

    @rule(a=MODELS, b=MODELS, wins=st.integers(0, 30), losses=st.integers(0, 6))
    def vote(self, a, b, wins, losses):
        if a != b:
            play(self.models[a], self.models[b], wins, losses, live=True, voters=self.voters)

    @rule(action=ACTIONS)
    def act(self, action):
        name, model = action[0], self.models[action[1]]
        if name in ("fail", "recover"):
            until = timezone.now() + timedelta(hours=1) if name == "fail" else None
            Submission.objects.filter(pk=model.pk).update(set_aside_until=until)
            return
        with contextlib.suppress(Conflict):
            row = actions.ACTIONS[name](model, actor=None)
            if row.status == Status.PENDING:
                protected = row.goal == Status.PROTECTED
                transitions.make_transition(
                    row, transitions.DEPLOY_PROTECTED if protected else transitions.DEPLOY
                )

    @rule(service=st.sampled_from([ban_voter, unban_voter, clear_voter]), voter=st.integers(0, 2))
    def moderate(self, service, voter):
        service(self.voters[voter], actor=None)

    @rule(changes=POLICIES)
    def change_policy(self, changes):
        update_policy(changes, actor=None)

    @rule(before=st.lists(ACTIONS, max_size=1), meanwhile=st.lists(ACTIONS, max_size=3))
    def review(self, before, meanwhile):
        """Operators also act between the snapshot and the review, and in the middle of it."""
        recompute_ratings()
        for action in before:
            self.act(action)
        as_risks = review.as_risks

        def judge_then_act(*arguments):
            risks = as_risks(*arguments)
            for action in meanwhile:
                self.act(action)
            return risks

        with (
            mock.patch.object(review, "as_risks", judge_then_act),
            mock.patch.object(review, "retire", self.retire_and_check),
        ):
            review.review_arena(mock.Mock())

    def retire_and_check(self, submission, **why):
        assert Submission.objects.get(pk=submission.pk).status == Status.DEPLOYED
        assert current_policy().auto_retire
        assert not current_policy().dry_run
        assert actions.retire(submission, **why)
        assert battle_ready().count() >= current_policy().keep_best >= 2
        Arena.retirements += 1


@pytest.mark.django_db
def test_the_policy_spares_protected_models_and_leaves_two_able_to_battle():
    run_state_machine_as_test(Arena, settings=settings(max_examples=100, stateful_step_count=12))
    assert Arena.retirements >= 10
