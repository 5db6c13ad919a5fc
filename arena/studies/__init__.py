"""Private comparisons of models on chosen prompts, by invited voters and a judge."""
