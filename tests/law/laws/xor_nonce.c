/* TLS 1.3's nonce is the IV xor the sequence number. No record's nonce equals that of an earlier one. */
#include <string.h>
#include <vestigia_law.h>

struct state {
	uint8_t iv[12];
	uint64_t sequence;
};

static bool take_nonce(struct state *state, uint8_t nonce[12])
{
	if (state->sequence == UINT64_MAX)
		return false;
	memcpy(nonce, state->iv, 12);
#ifdef BROKEN
	for (int i = 0; i < 2; i++)
#else
	for (int i = 0; i < 8; i++)
#endif
		nonce[11 - i] ^= (uint8_t)(state->sequence >> 8 * i);
	state->sequence++;
	return true;
}

int main(void)
{
	struct state state = { .sequence = 0 };
	uint8_t nonce[12], earlier[12];
	const uint64_t watched = nondet_u64();

	pick(state.iv);
	for (uint64_t record = 0; take_nonce(&state, nonce); record++) {
		if (record == watched)
			memcpy(earlier, nonce, sizeof nonce);
		else if (record > watched)
			vestigia_assert(memcmp(earlier, nonce, sizeof nonce) != 0);
	}
	return 0;
}
