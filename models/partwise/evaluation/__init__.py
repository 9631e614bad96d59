"""What recognisers are measured with: folds, calibration and metrics. It imports none of them."""
