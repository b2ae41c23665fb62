"""The types and the plain array logic that every other layer shares."""
