"""What every analysis returns, and the forms in which it is shown."""
