"""What is fast: descriptions of processors, guesses at sizes, and the cost of a nest in cycles."""
