/* Over any number of messages of any length, GCM's counter blocks differ: a 96-bit nonce, then 32 big-endian bits. */
#include <string.h>
#include <vestigia_law.h>

#ifdef BROKEN
#define MOST_BLOCKS ((1ull << 32) + 1)
#else
#define MOST_BLOCKS ((1ull << 32) - 2)
#endif

static void increment(uint8_t *digits, int length)
{
	while (length-- && !++digits[length])
		;
}

static void encrypt(const uint8_t nonce[12], uint64_t blocks)
{
	uint8_t block[16] = { [15] = 1 };

	memcpy(block, nonce, 12);
	while (blocks--) {
		increment(block + 12, 4);
		vestigia_unique(block);
	}
}

int main(void)
{
	uint8_t nonce[12] = { 0 };

	nondet_bytes(nonce, 4);
	for (uint64_t messages = 0; messages < UINT64_MAX; messages++) {
		uint64_t blocks = nondet_u64();

		if (blocks <= MOST_BLOCKS)
			encrypt(nonce, blocks);
		increment(nonce + 4, 8);
	}
	return 0;
}
