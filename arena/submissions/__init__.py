"""Submissions, their lifecycle, the pipeline that deploys them, and their deployments.

Four columns tell a submission's progress. Each answers a question of its own:

- `Submission.status`: what is it now? Only `lifecycle.transitions` changes it.
- `Submission.goal`: which status does it get when its stages are done? It is blank while there
  are none to run. Only `lifecycle.transitions` changes it.
- `StageRun.state`: how far has one stage got? `pipeline.runner` writes it, and a transition
  that cuts the run short marks the open stage as failed.
- `Deployment.state`: is the model up? Submissions of the same weights share one deployment.
  Only `deployments.states` changes it.

A stage that cannot go on returns `Wait`, and the worker leaves. `queueing.wake` brings one back,
called by whatever ends the wait or else by the reconciler, once `Submission.wake_at` has passed.
"""
