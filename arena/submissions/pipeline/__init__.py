"""The stages that deploy a submission or tear it down, and what runs them."""
