"""`make demo`: a queue is worked off on the local cluster, and a blocked one is explained."""
