/* A 96-bit big-endian counter never gives the same nonce twice, because its key is retired before it wraps. */
#include <string.h>
#include <vestigia_law.h>

struct key {
	uint8_t secret[32], counter[12];
	bool spent;
};

static bool take_nonce(struct key *key, uint8_t nonce[12])
{
	if (key->spent)
		return false;
	memcpy(nonce, key->counter, sizeof key->counter);
#ifdef BROKEN
	for (int i = 11; i >= 8; i--)
		if (++key->counter[i])
			return true;
#else
	for (int i = 11; i >= 0; i--)
		if (++key->counter[i])
			return true;
	key->spent = true;
#endif
	return true;
}

int main(void)
{
	struct key key = { .spent = false };
	uint8_t nonce[12], earlier[12];
	bool remembers = false;

	pick(key.counter);
	while (take_nonce(&key, nonce)) {
		if (remembers)
			vestigia_assert(memcmp(earlier, nonce, sizeof nonce) < 0);
		if (nondet_bool()) {
			memcpy(earlier, nonce, sizeof nonce);
			remembers = true;
		}
	}
	return 0;
}
