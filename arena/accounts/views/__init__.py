"""The pages around django-allauth's, and the operators' page of accounts."""
