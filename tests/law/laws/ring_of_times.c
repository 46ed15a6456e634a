/* A ring holds when each recent packet came. It moves slot by slot, and old slots are closed, yet none is taken twice. */
#include <vestigia_law.h>

#define SLOTS 200
#define LIFETIME 15
enum { FREE, CLOSED };

static int64_t arrival[SLOTS];
static uint32_t newest, head; /* Slot `head` stands for `newest`, and the next for the one before. */

static bool accept(uint32_t sequence, int64_t now)
{
	if (sequence > newest) {
#ifdef BROKEN
		for (uint32_t step = 0; step <= sequence - newest && step < SLOTS; step++) {
#else
		for (uint32_t step = 0; step < sequence - newest && step < SLOTS; step++) {
#endif
			head = head ? head - 1 : SLOTS - 1;
			arrival[head] = FREE;
		}
		newest = sequence;
	}
	if (newest - sequence >= SLOTS || arrival[(head + newest - sequence) % SLOTS] != FREE)
		return false;
	arrival[(head + newest - sequence) % SLOTS] = now;
	return true;
}

int main(void)
{
	while (nondet_bool()) {
		uint32_t sequence = nondet_u32();
		int64_t now = 2 + (int64_t)nondet_u32();
		uint8_t slot = nondet_u8();

		if (slot < SLOTS && arrival[slot] + LIFETIME < now) /* It must not overflow, whichever slot it is. */
			arrival[slot] = CLOSED;
		if (accept(sequence, now))
			vestigia_unique(sequence);
	}
	return 0;
}
