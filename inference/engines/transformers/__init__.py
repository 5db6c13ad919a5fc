"""Ringside's own OpenAI-compatible server. Importing this package does not import torch."""
