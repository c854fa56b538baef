"""Bootstrap intervals, with the model refitted or held fixed."""
