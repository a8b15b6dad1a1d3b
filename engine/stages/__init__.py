"""The stages of `Engine.observe`. Each is called with one input, and gives one output."""
