/* DTLS's window of 64 records accepts no sequence number twice. */
#include <vestigia_law.h>

#ifdef BROKEN
#define WIDTH 63
#else
#define WIDTH 64
#endif

struct window {
	uint64_t newest, bitmap;
};

static bool accept(struct window *window, uint64_t sequence)
{
	if (sequence > window->newest) {
		uint64_t shift = sequence - window->newest;

		window->bitmap = shift < WIDTH ? window->bitmap << shift | 1 : 1;
		window->newest = sequence;
		return true;
	}
	uint64_t age = window->newest - sequence;
	if (age >= 64 || window->bitmap >> age & 1)
		return false;
	window->bitmap |= (uint64_t)1 << age;
	return true;
}

int main(void)
{
	struct window window = { 0, 0 };
	const uint64_t watched = nondet_u64() & 0xffffffffffff;
	bool seen = false;

	while (nondet_bool()) {
		uint64_t sequence = nondet_u64() & 0xffffffffffff;

		if (accept(&window, sequence) && sequence == watched) {
			vestigia_assert(!seen);
			seen = true;
		}
	}
	return 0;
}
