"""Takes readings out of a patient's state, and puts them back."""
