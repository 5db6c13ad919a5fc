"""The submit form, which speaks for the API's object. The rules are the API's own."""
