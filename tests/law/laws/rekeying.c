/* A connection on the heap changes its key before the counter wraps, so the pair of epoch and counter always rises. */
#include <stdatomic.h>
#include <stdlib.h>
#include <vestigia_law.h>

struct connection {
	uint16_t epoch;
	_Atomic uint32_t sent;
};

static bool take_nonce(struct connection *connection, uint64_t *nonce)
{
	if (connection->sent == 1000000) {
		if (connection->epoch == UINT16_MAX)
			return false;
#ifndef BROKEN
		connection->epoch++;
#endif
		connection->sent = 0;
	}
	*nonce = (uint64_t)connection->epoch << 32 | atomic_fetch_add(&connection->sent, 1);
	return true;
}

int main(void)
{
	struct connection *connection = calloc(1, sizeof *connection);
	uint64_t nonce, least_unused = 0;

	if (!connection)
		return 0;
	while (nondet_bool() && take_nonce(connection, &nonce)) {
		vestigia_assert(nonce >= least_unused);
		least_unused = nonce + 1;
	}
	free(connection);
	return 0;
}
