/* A ring of words, cleared as the window moves (the scheme of RFC 6479), accepts no sequence number twice. */
#include <vestigia_law.h>

#define WORDS 32
#ifdef BROKEN
#define WINDOW (32 * WORDS)
#else
#define WINDOW (32 * (WORDS - 1))
#endif

struct window {
	uint32_t newest, ring[WORDS];
};

static bool accept(struct window *window, uint32_t sequence)
{
	uint32_t word = sequence / 32, bit = 1u << sequence % 32;

	if ((uint64_t)sequence + WINDOW < window->newest)
		return false;
	if (sequence > window->newest) {
		uint32_t current = window->newest / 32, stale = word - current;

		if (stale > WORDS)
			stale = WORDS;
		for (uint32_t i = 1; i <= stale; i++)
			window->ring[(current + i) % WORDS] = 0;
		window->newest = sequence;
	}
	if (window->ring[word % WORDS] & bit)
		return false;
	window->ring[word % WORDS] |= bit;
	return true;
}

int main(void)
{
	struct window window = { 0 };
	const uint32_t watched = nondet_u32();
	int times = 0;

	while (nondet_bool()) {
		uint32_t sequence = nondet_u32();

		if (accept(&window, sequence) && sequence == watched)
			times++;
		vestigia_assert(times <= 1);
	}
	return 0;
}
