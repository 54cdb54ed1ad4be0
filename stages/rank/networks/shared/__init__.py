"""What the networks share: their inputs and their training."""
