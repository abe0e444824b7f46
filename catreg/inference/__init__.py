"""What is learnt from an estimate: covariances, tests, intervals, checks and predictions."""
