"""The organiser's and the voters' pages."""
