"""What a model or an adapter is, told from its headers before anything is downloaded."""
