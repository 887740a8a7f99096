"""Training the long-axis network without labelled long-axis images: on simulated ones, then on its own contours."""
