"""What labelling tools export, and what they take as pre-filled labels. One module a tool."""
