"""Dishonest peers: the scenarios that are made for a model that states none.

A principal that talks to the owner of a guarded public key would also talk to the attacker, as in Lowe's attack on
Needham-Schroeder, and a key server would also serve it. So each gets a second role, in which it has the attacker's key
in place of the honest one. pinned.py finds the peers of the first kind, and insiders.py those of the second.
"""
