/* Law: in a sequence of any length, counter_validate accepts no nonce twice, and none that is 2^64 - 8130 or more. */
#include "kernel.h"

#include <receive.c>

#define FIRST_REFUSED 0xffffffffffffe03eu

int main(void)
{
	static struct noise_replay_counter window; /* Zeroed, as in a new key. */

	while (nondet_bool()) {
		u64 nonce = nondet_u64();

		if (counter_validate(&window, nonce)) {
			vestigia_assert(nonce < FIRST_REFUSED);
			vestigia_unique(nonce);
		}
	}
	return 0;
}
