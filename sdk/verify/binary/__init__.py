"""Reachability of binary networks, by LP, SDP and MILP."""
