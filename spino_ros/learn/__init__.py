"""The steps that need torch: fitting, training and export."""
