"""Everything that moves an answer away from the model's own. `Task(assist=False)` turns it off."""
