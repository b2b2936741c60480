"""What is done with fitted models: comparison, calibration, joint laws and reports."""
