"""The default student, which finds each thing as a whole mask."""
