"""What all routes share: access, parsing, errors, pages of results and the schema."""
