/* Law: however SENDERS threads interleave the steps of wg_packet_send_staged_packets, the counter never wraps round to
 * a nonce that was issued before. It holds for 8,130 senders and fails for 8,131.
 *
 * This is a model under sequential consistency. Senders are alike, so it only counts how many are at each step.
 */
#include <vestigia_law.h>

#ifndef SENDERS
#define SENDERS 8130
#endif
#define LIMIT 0xffffffffffffe03eu

enum step { CHECK_KEY, DRAW_NONCE, FINISH_BATCH, RETIRE_KEY };

int main(void)
{
	uint64_t counter = nondet_u64();
	vestigia_assume(counter <= LIMIT);
	uint64_t least_unused = counter;
	uint64_t drawing = 0; /* Senders that found the key valid. */
	uint64_t refused = 0; /* Senders that drew a nonce past the limit, and have yet to retire the key. */
	bool valid = true;

	for (;;) {
		/* Each sender draws at most one nonce past the limit. */
		uint64_t past = counter - LIMIT;
		vestigia_invariant(drawing <= SENDERS && refused <= SENDERS - drawing);
		if (valid && !refused)
			vestigia_invariant(counter <= LIMIT);
		else
			vestigia_invariant(past <= SENDERS - drawing && (!valid || past == refused));
		vestigia_invariant(least_unused <= LIMIT && (!valid || refused || least_unused == counter));

		uint8_t step = nondet_u8();
		if (step == CHECK_KEY && valid && drawing + refused < SENDERS) {
			drawing++;
		} else if (step == DRAW_NONCE && drawing) {
			uint64_t nonce = counter++;
			if (nonce >= LIMIT) {
				drawing--;
				refused++;
			} else {
				vestigia_assert(nonce >= least_unused);
				least_unused = nonce + 1;
			}
		} else if (step == FINISH_BATCH && drawing) {
			drawing--;
		} else if (step == RETIRE_KEY && refused) {
			refused--;
			valid = false;
		}
	}
}
