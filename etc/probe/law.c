/* Law: a key's nonces rise by one and never repeat, and none is issued from 2^64 - 8130 on, over any number of sends. */
#include <vestigia_law.h>

#define FIRST_REFUSED 0xffffffffffffe03eu /* Stated apart from the code's own arithmetic. */

/* The code under test. As in WireGuard, the counter is a signed 64-bit word that crosses 2^63 on its way. */
#define WINDOW (8192 - 64)
#define LIMIT (UINT64_MAX - WINDOW - 1)
#ifndef IS_SPENT
#define IS_SPENT(nonce) ((nonce) >= LIMIT)
#endif

struct key {
	int64_t counter;
	bool valid;
};

static bool take_nonce(struct key *key, uint64_t *nonce)
{
	if (!key->valid)
		return false;
	*nonce = (uint64_t)key->counter;
	key->counter = (int64_t)(*nonce + 1);
	key->valid = !IS_SPENT(*nonce);
	return key->valid;
}

int main(void)
{
	uint64_t expected = nondet_u64();
	vestigia_assume(expected <= FIRST_REFUSED);
	struct key key = { .counter = (int64_t)expected, .valid = true };

	while (nondet_bool()) {
		uint64_t nonce;
		bool issued = take_nonce(&key, &nonce);

		vestigia_assert(issued == (expected < FIRST_REFUSED));
		if (issued)
			vestigia_assert(nonce == expected++);
	}
	return 0;
}
