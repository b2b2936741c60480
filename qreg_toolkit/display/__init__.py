"""Tables and plots, from frames and distributions."""
