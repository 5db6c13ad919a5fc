"""Where model servers run: as processes on this machine, or on Kubernetes."""
