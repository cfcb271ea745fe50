"""From decided components to a verdict on a run or a person: its places, and its words."""
