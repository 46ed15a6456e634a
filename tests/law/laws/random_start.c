/* A counter that starts anywhere may wrap, yet repeats no value, because a key is used at most 2^32 times. */
#include <vestigia_law.h>

#ifdef BROKEN
#define MOST_USES ((1ull << 32) + 1)
#else
#define MOST_USES (1ull << 32)
#endif

int main(void)
{
	uint32_t counter = nondet_u32();
	const uint32_t watched = nondet_u32();
	bool seen = false;

	for (uint64_t uses = 0; uses < MOST_USES; uses++) {
		if (counter++ == watched) {
			vestigia_assert(!seen);
			seen = true;
		}
	}
	return 0;
}
