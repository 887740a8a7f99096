"""Training SCOPE-Net and the detector on simulated fetal hearts, CAMUS and labelled radial cases."""
