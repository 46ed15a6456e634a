/* Law: in a sequence of any length, the replay window of SRTP (rdbx.c) accepts no 48-bit index twice.
 *
 * A packet carries only the low 16 bits of its index. The receiver estimates the rest from the newest index so far.
 */
#include <stdlib.h>
#include <vestigia_law.h>

#include "configuration.h"

#include <crypto/math/datatypes.c>
#include <crypto/replay/rdbx.c>

#define WINDOW 128 /* libsrtp's default. */
#define LAST_INDEX ((1ull << 48) - 1)

void *srtp_crypto_alloc(size_t size) { return calloc(1, size); }

int main(void)
{
	srtp_rdbx_t window;

	if (srtp_rdbx_init(&window, WINDOW) != srtp_err_status_ok)
		return 0;
	/* RFC 3711 ends a key's life before the index wraps. One packet moves the index by 2^15 at most. */
	while (nondet_bool() && srtp_rdbx_get_packet_index(&window) <= LAST_INDEX - (1 << 15)) {
		uint16_t sequence = nondet_u16();
		bool authentic = nondet_bool();
		srtp_xtd_seq_num_t index;

		/* As in srtp_unprotect. */
		int delta = srtp_rdbx_estimate_index(&window, &index, sequence);
		if (srtp_rdbx_check(&window, delta) == srtp_err_status_ok && authentic) {
			srtp_rdbx_add_index(&window, delta);
			vestigia_unique(index);
		}
	}
	return 0;
}
