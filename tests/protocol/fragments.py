"""Pieces of models that several tests build on, in the short form of `deciding.model`."""

SECRET = "confidentiality? s"
AUTHENTIC = "authentication? A -> B: e"
SHARED = " A[knows private k] B[knows private k]"
PEERS = (
    " A[knows private a; pa = PUBKEY(a)] B[knows private b; pb = PUBKEY(b)] M[knows private m; pm = PUBKEY(m)]"
    " A -> B: [pa]; B -> A: [pb]; M -> A: [pm];"
)
CHOICE = " scenarios[A[peer = pb] A[peer = pm]]"
DEALT = " A[generates k; x, y, z = THRESHOLD_SPLIT[2](k);"

PACKET = SHARED + " B[generates c] B -> A: c; A[generates m; e = AEAD_ENC(k, m, {c|nil})] A -> B: e;"
PACKET += " B[d = AEAD_DEC(k, e, {c|nil})?; h = HASH(d)]"
# A signs a key for whoever it talks to, so a dishonest peer can pass the key on as if it were meant for B.
TRANSPORT = PEERS + " A[generates j; c = PKE_ENC(pb, CONCAT(j, SIGN(a, {CONCAT(j, pb)|j})))] A -> B: c;"
TRANSPORT += (
    " B[generates s; i, t = SPLIT(PKE_DEC(b, c))?; _ = SIGNVERIF(pa, {CONCAT(i, pb)|i}, t)?; e = ENC(i, s); leaks e]"
)


KEYS = " A[knows private a; pa = PUBKEY(a)] B[knows private b; pb = PUBKEY(b)] A -> B: [pa];"
