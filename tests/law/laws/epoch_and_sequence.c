/* A record's number is a 16-bit epoch and a 48-bit sequence number, as in DTLS. No two records share one. */
#include <string.h>
#include <vestigia_law.h>

struct sender {
	uint16_t epoch;
	uint64_t sequence;
};

static void rekey(struct sender *sender)
{
#ifndef BROKEN
	if (sender->epoch == UINT16_MAX)
		return;
#endif
	sender->epoch++;
	sender->sequence = 0;
}

static bool take_number(struct sender *sender, uint8_t number[8])
{
	if (sender->sequence >> 48)
		return false;
	number[0] = sender->epoch >> 8;
	number[1] = sender->epoch;
	for (int i = 0; i < 6; i++)
		number[7 - i] = sender->sequence >> 8 * i;
	sender->sequence++;
	return true;
}

int main(void)
{
	struct sender sender = { 0 };
	uint8_t watched[8], number[8];
	bool seen = false;

	pick(watched);
	for (;;) {
		if (nondet_bool()) {
			rekey(&sender);
		} else if (take_number(&sender, number) && !memcmp(number, watched, sizeof number)) {
			vestigia_assert(!seen);
			seen = true;
		}
	}
}
