"""Submissions, their lifecycle, the pipeline that deploys them, and the reconciler."""
