"""The binary level: did execution depend on a secret?"""
