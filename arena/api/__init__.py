"""The REST API: views and serializers, which call the apps' functions."""
