"""The site under load, beside the least that does the same job, at both sizes.

    python -m benchmarks.load [votes streams pairing soak]

The models are scripted. The clients, the models and the site all share this machine.
"""
