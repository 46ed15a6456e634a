/* Law: in a sequence of any length, the replay window of SRTCP (rdb.c) accepts no index twice. */
#include <vestigia_law.h>

#include "configuration.h"

#include <crypto/math/datatypes.c>
#include <crypto/replay/rdb.c>

int main(void)
{
	srtp_rdb_t window;

	srtp_rdb_init(&window);
	while (nondet_bool()) {
		uint32_t index = nondet_u32() & 0x7fffffff; /* The packet's top bit says whether it is encrypted. */
		bool authentic = nondet_bool();

		/* As in srtp_unprotect_rtcp. */
		if (srtp_rdb_check(&window, index) == srtp_err_status_ok && authentic) {
			srtp_rdb_add_index(&window, index);
			vestigia_unique(index);
		}
	}
	return 0;
}
