"""Networks inside a hard-constraint ansatz, trained by Levenberg–Marquardt in float64."""
