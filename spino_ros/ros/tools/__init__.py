"""The demo, the source player, and the launch file's logic."""
