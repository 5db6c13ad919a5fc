"""Loading a model's weights, in the layout that its device runs fastest."""
