/* The third message of a handshake may come again. Its key is not installed again, which would reset the nonce (KRACK). */
#include <vestigia_law.h>

enum message { FIRST, THIRD, DATA };

static struct station {
	uint32_t negotiated, installed; /* Keys, numbered by their handshake. */
	bool has_key, is_pending;
	uint64_t packet_number;
} station;

static void install_key(void)
{
#ifndef BROKEN
	if (!station.is_pending)
		return;
#endif
	station.installed = station.negotiated;
	station.has_key = true;
	station.is_pending = false;
	station.packet_number = 0;
}

int main(void)
{
	for (;;) {
		uint8_t message = nondet_u8();

		if (message == FIRST && station.negotiated < UINT32_MAX) {
			station.negotiated++;
			station.is_pending = true;
		} else if (message == THIRD && station.negotiated) {
			install_key();
		} else if (message == DATA && station.has_key && station.packet_number < 1ull << 48) {
			vestigia_unique(station.installed, ++station.packet_number);
		}
	}
}
