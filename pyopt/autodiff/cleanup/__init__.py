"""What runs on a derivative after the sweeps, to make it valid and tidy."""
