"""Real servers on loopback, and simulated judges, for the tests and for bench/."""
