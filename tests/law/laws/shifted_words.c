/* A window of several words, shifted across them by any distance, accepts no sequence number twice. */
#include <vestigia_law.h>

#ifndef WORDS
#define WORDS 3
#endif

static uint64_t newest;
static uint32_t bitmap[WORDS]; /* Bit k stands for the number that is k behind the newest. */

static void age(uint64_t distance)
{
	unsigned words = distance < 32 * WORDS ? distance / 32 : WORDS, bits = distance % 32, at;

	for (at = WORDS; at > words; at--) {
		uint32_t from_below = bits && at - 1 > words ? bitmap[at - 2 - words] >> (32 - bits) : 0;
#ifdef BROKEN
		from_below &= ~1u;
#endif
		bitmap[at - 1] = bitmap[at - 1 - words] << bits | from_below;
	}
	while (at)
		bitmap[--at] = 0;
}

static bool accept(uint64_t sequence)
{
	if (sequence > newest) {
		age(sequence - newest);
		newest = sequence;
	}
	uint64_t behind = newest - sequence;
	if (behind >= 32 * WORDS || bitmap[behind / 32] & 1u << behind % 32)
		return false;
	bitmap[behind / 32] |= 1u << behind % 32;
	return true;
}

int main(void)
{
	while (nondet_bool()) {
		uint64_t sequence = nondet_u64();

		if (accept(sequence))
			vestigia_unique(sequence);
	}
	return 0;
}
